"""Line and toggle coverage of hdl/. `python -m cocotb_tests.coverage` runs it; docs/verification.md has the method."""

"""cocotb benches on Verilator, mirroring `hdl/`."""

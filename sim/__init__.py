"""The simulated devices: the Verilator harness and the functional model."""

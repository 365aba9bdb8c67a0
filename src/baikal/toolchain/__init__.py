"""The outside programs that Baikal fetches and runs: nvcc, Verilator, Yosys and the environments of `install`."""

"""The programs that Baikal drives (g++, nvcc, Verilator, Yosys), and the cache that keeps what they make."""

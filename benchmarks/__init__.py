"""The benchmarks: CUDA programs that `baikal bench` runs, and scripts that time the host side."""

"""The driver: one process that owns a device and serves the CUDA programs that use it."""

"""The CUDA libraries that programs link against. They only translate: the driver does the work."""

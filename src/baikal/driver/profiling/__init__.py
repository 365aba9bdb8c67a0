"""The profiler: what the device counted and sampled, and the forms in which `baikal run` shows it."""

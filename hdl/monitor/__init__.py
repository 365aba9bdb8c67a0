"""What lets the host see inside the device: counts, samples of the warps, and the debug registers."""

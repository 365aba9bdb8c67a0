"""The simulated devices: the RTL, alone or as a PCIe card, and the functional model; with lockstep and sanitizers."""

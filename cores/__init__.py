"""Generators of cores for the accelerator slot. Each makes hardware, and has a NumPy reference, from a model's file."""

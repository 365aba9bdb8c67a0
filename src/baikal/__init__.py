"""Baikal: an open GPU that runs unmodified CUDA programs."""

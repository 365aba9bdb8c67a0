"""The arithmetic pipe: a lane for each thread of a beat, and a quarter-rate unit for every four lanes."""

from baikal.hdl.arithmetic.pipe import ArithmeticPipe

__all__ = ["ArithmeticPipe"]

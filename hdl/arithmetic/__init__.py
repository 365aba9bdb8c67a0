"""The arithmetic pipe with its lanes, and the units on the SM's side port: quarter-rate, f64 and matrix."""

from baikal.hdl.arithmetic.pipe import ArithmeticPipe

__all__ = ["ArithmeticPipe"]

"""Lockstep: random programs run on the RTL and on the model, and every instruction of every warp is compared."""

from baikal.sim.lockstep.checker import DifferenceError, check
from baikal.sim.lockstep.generator import Program, generate
from baikal.sim.lockstep.hardware import Hardware

__all__ = ["DifferenceError", "Hardware", "Program", "check", "generate"]

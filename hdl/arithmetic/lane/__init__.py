"""The full-rate lane."""

from baikal.hdl.arithmetic.lane.control import RULES, Control
from baikal.hdl.arithmetic.lane.lane import Lane

__all__ = ["RULES", "Control", "Lane"]

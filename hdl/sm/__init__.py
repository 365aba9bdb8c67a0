"""The streaming multiprocessor. `pipeline` shows how its parts connect."""

from baikal.hdl.sm.multiprocessor import Multiprocessor

__all__ = ["Multiprocessor"]

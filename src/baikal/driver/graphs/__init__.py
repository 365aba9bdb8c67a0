"""Graphs: built node by node or captured from streams, then laid out as commands that the device runs alone."""

from baikal.driver.graphs.capture import Captures
from baikal.driver.graphs.executables import Executables
from baikal.driver.graphs.templates import Templates

__all__ = ["Captures", "Executables", "Templates"]

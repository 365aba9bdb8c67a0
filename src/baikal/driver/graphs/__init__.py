"""Graphs: built node by node or captured from streams, then laid out as commands that the device runs alone."""

from baikal.driver.graphs.capture import Captures
from baikal.driver.graphs.executables import Executables
from baikal.driver.graphs.memory import GraphMemory
from baikal.driver.graphs.templates import Templates
from baikal.driver.graphs.user_objects import UserObjects

__all__ = ["Captures", "Executables", "GraphMemory", "Templates", "UserObjects"]

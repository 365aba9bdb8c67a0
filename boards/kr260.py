"""The Kria KR260 Robotics Starter Kit."""

from amaranth.build import Attrs, Connector
from amaranth_boards.resources import LEDResources

from baikal.boards.zynqmp.k26 import K26Platform


class Platform(K26Platform):
    resources = (*K26Platform.resources, *LEDResources(pins="F8 E8", attrs=Attrs(IOSTANDARD="LVCMOS18")))
    connectors = (Connector("pmod", 1, "H12 E10 D10 C11 - - B10 E12 D11 B11 - -"),)

"""The Kria KV260 Vision AI Starter Kit."""

from amaranth.build import Connector

from baikal.boards.zynqmp.k26 import K26Platform


class Platform(K26Platform):
    connectors = (Connector("pmod", 0, "H12 E10 D10 C11 - - B10 E12 D11 B11 - -"),)

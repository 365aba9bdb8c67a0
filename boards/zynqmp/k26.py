"""The Kria K26 module, as its starter kits carry it."""

from amaranth.build import Attrs, Pins, Resource

from baikal.boards.zynqmp.platform import ZynqMPPlatform


class K26Platform(ZynqMPPlatform):
    device = "xck26"
    package = "sfvc784"
    speed = "2LV-c"
    preset = "kv260"
    resources: tuple[Resource, ...] = (
        Resource("fan", 0, Pins("A12", dir="o"), Attrs(IOSTANDARD="LVCMOS33", SLEW="SLOW", DRIVE="4")),
    )

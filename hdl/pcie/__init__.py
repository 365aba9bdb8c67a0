"""PCI Express: an endpoint that knows no vendor, a link adapter for each kind of PHY, and the card that joins them."""

from baikal.hdl.pcie.card import Card
from baikal.hdl.pcie.endpoint import Endpoint
from baikal.hdl.pcie.raw import RawLink
from baikal.hdl.pcie.ultrascale import UltraScaleLink

__all__ = ["Card", "Endpoint", "RawLink", "UltraScaleLink"]

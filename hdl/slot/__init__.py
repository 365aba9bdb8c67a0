"""Accelerator slots: fixed-function cores with a clock of their own, and the engine that runs batches through them."""

from baikal.hdl.slot.engine import Batch, SlotEngine, slot_control
from baikal.hdl.slot.shell import Slot
from baikal.hdl.slot.socket import SlotCore, axi_stream

__all__ = ["Batch", "Slot", "SlotCore", "SlotEngine", "axi_stream", "slot_control"]

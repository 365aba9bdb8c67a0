"""The DMA engine: copies and fills of any length and alignment."""

from baikal.hdl.dma.engine import DmaEngine
from baikal.hdl.dma.jobs import Job, dma_control

__all__ = ["DmaEngine", "Job", "dma_control"]

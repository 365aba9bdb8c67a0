"""Virtual memory: a TLB with its own walker for each SM, the DMA engine and the slots, and their registers."""

from baikal.hdl.mmu.control import Mmu, mmu_port
from baikal.hdl.mmu.tlb import Tlb

__all__ = ["Mmu", "Tlb", "mmu_port"]

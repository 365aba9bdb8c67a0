"""Walks the page table, for every thread of every access: the model has no TLB."""

from baikal.arch import pages
from baikal.arch.faults import Cause
from baikal.arch.pages import LARGE_PAGE_BYTES, PAGE_BYTES
from baikal.sim.model.engine.native import array_at, compiled
from baikal.sim.model.engine.state import ENTRY, LONG, Record, take

_directory_offset, _table_offset = compiled(pages.directory_offset), compiled(pages.table_offset)


@compiled
def locate(grid: Record, offset: int, size_bytes: int, reads: bool, writes: bool) -> tuple[Cause, int]:
    """Where in device memory the bytes at a window offset are, or why they cannot be had."""
    place, page_bytes = grid.directory + _directory_offset(offset), LARGE_PAGE_BYTES
    if place >= grid.memory_bytes:
        return Cause.BUS_ERROR, 0
    entry = array_at(grid.memory + place, 1, LONG)[0]
    if entry & ENTRY.table:
        place, page_bytes = (entry & ENTRY.frame) + _table_offset(offset), PAGE_BYTES
        if place >= grid.memory_bytes:
            return Cause.BUS_ERROR, 0
        entry = array_at(grid.memory + place, 1, LONG)[0]
    if (reads and not entry & ENTRY.readable) or (writes and not entry & ENTRY.writable):
        grid.fault_page = offset & -PAGE_BYTES | writes
        return Cause.UNMAPPED, 0
    within = offset & page_bytes - 1
    if within + size_bytes > page_bytes - take(entry, ENTRY.slack):
        return Cause.OVERRUN, 0
    place = (entry & ENTRY.frame & -page_bytes) + within
    return Cause.BUS_ERROR if place + size_bytes > grid.memory_bytes else Cause.NONE, place

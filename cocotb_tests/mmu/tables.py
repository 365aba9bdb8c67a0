"""Page tables in a bench's memory, and the way to invalidate a TLB."""

from typing import NamedTuple

from cocotb.triggers import RisingEdge

from baikal.arch import pages
from baikal.arch.pages import DIRECTORY_BYTES, ENTRY_BYTES, LARGE_PAGE_BYTES, PAGE_BYTES, TABLE_BYTES
from cocotb_tests.support import until


class Page(NamedTuple):
    address: int
    size_bytes: int = PAGE_BYTES
    readable: bool = True
    writable: bool = True
    slack: int = 0


class PageTable:
    """Keeps a directory at `directory` in each of `memories`, with its tables after it."""

    def __init__(self, directory, *memories):
        self.directory = directory
        self._memories = memories
        self._pages, self._tables = {}, {}
        self._write(directory, bytes(DIRECTORY_BYTES))

    def map(self, offset, address, size_bytes=PAGE_BYTES, **fields):
        self._pages[offset] = Page(address, size_bytes, **fields)
        self._set(offset, size_bytes, pages.page_entry(address, **fields))

    def map_range(self, offset, address, size_bytes):
        for at in range(0, size_bytes, PAGE_BYTES):
            self.map(offset + at, address + at)

    def unmap(self, offset):
        self._set(offset, self._pages.pop(offset).size_bytes, 0)

    def find(self, offset):
        """The page that holds a window offset, or None."""
        candidates = ((self._pages.get(offset & -size), size) for size in (PAGE_BYTES, LARGE_PAGE_BYTES))
        return next((page for page, size in candidates if page and page.size_bytes == size), None)

    def _set(self, offset, size_bytes, entry):
        at = self.directory + pages.directory_offset(offset)
        if size_bytes == PAGE_BYTES:
            if at not in self._tables:
                self._tables[at] = self.directory + DIRECTORY_BYTES + len(self._tables) * TABLE_BYTES
                self._write(self._tables[at], bytes(TABLE_BYTES))
                self._write(at, pages.table_entry(self._tables[at]).to_bytes(ENTRY_BYTES, "little"))
            at = self._tables[at] + pages.table_offset(offset)
        self._write(at, entry.to_bytes(ENTRY_BYTES, "little"))

    def _write(self, at, data):
        for memory in self._memories:
            assert at + len(data) <= len(memory), "no room for the page table"
            memory[at : at + len(data)] = data


async def invalidate(dut, prefix="mmu"):
    """Returns how many cycles it took."""
    dut[f"{prefix}_invalidate"].value = 1
    await RisingEdge(dut.clk)
    dut[f"{prefix}_invalidate"].value = 0
    return await until(dut, lambda: not dut[f"{prefix}_invalidating"].value, timeout=100_000)

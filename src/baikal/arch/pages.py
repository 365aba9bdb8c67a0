"""The page table: how a context's window maps to device memory.

It has two levels, both in device memory. The directory has an entry for each 2 MiB of the window, which is a large page
or names a table; a table has an entry for each 4 KiB. An entry is a little-endian `Entry` of 8 bytes, which the host
must write in one store. Zero maps nothing.

The device remembers tables' addresses and entries that allowed an access, and reads an entry again before it reports
UNMAPPED. So a new mapping or a wider permission needs no notice. After any other change, of `slack` or a table's entry
in the directory too, write INVALIDATE_PAGES and wait for INVALIDATING to fall: from then on nothing uses the old
entries, and all that did has landed.
"""

from amaranth.lib import data

from baikal.arch.window import WINDOW_BYTES

PAGE_BITS = 12
LARGE_PAGE_BITS = 21
PAGE_BYTES = 1 << PAGE_BITS
LARGE_PAGE_BYTES = 1 << LARGE_PAGE_BITS
ENTRY_BYTES = 8
TABLE_BYTES = LARGE_PAGE_BYTES // PAGE_BYTES * ENTRY_BYTES
DIRECTORY_BYTES = WINDOW_BYTES // LARGE_PAGE_BYTES * ENTRY_BYTES
"""The directory, a table and a page each start at a multiple of their size."""
CARD_BASE = 1 << 31
"""On a PCIe card, the addresses from here on are its own memory and those below are the host's."""


class Entry(data.Struct):
    readable: 1
    writable: 1
    """An atomic needs both."""
    table: 1
    """In the directory: `frame` is a table, and the other fields mean nothing. In a table it is ignored."""
    reserved: PAGE_BITS - 3
    """Ignored: the driver may keep notes here."""
    frame: 32 - PAGE_BITS
    """The upper bits of the address in device memory. For a large page, the lowest nine are ignored."""
    slack: LARGE_PAGE_BITS
    """How many bytes at the page's end are out of bounds, less than its size. A kernel that touches one faults with
    OVERRUN; copies and fills are not checked."""
    unused: 32 - LARGE_PAGE_BITS


def page_entry(address: int, *, readable: bool = True, writable: bool = True, slack: int = 0) -> int:
    """Maps a page, large in the directory and small in a table, to `address` in device memory."""
    return readable | writable << 1 | address | slack << 32


def table_entry(address: int) -> int:
    return 1 << 2 | address


def directory_offset(offset: int) -> int:
    """Where in the directory the entry for a window offset is."""
    return offset // LARGE_PAGE_BYTES * ENTRY_BYTES


def table_offset(offset: int) -> int:
    """Where in its table the entry for a window offset is."""
    return offset % LARGE_PAGE_BYTES // PAGE_BYTES * ENTRY_BYTES

"""The map of a context's 4 GiB address window. The hardware sees only offsets into it.

`arch.pages` maps it to device memory, for global accesses, local memory's backing and copies. Queues, code, constants
and page tables are in no context's window, and so out of a kernel's reach.
"""

WINDOW_BYTES = 1 << 32

APERTURE_BYTES = 16 << 20
"""The window begins with four apertures of this size. The driver never maps a page in them."""

SHARED_BASE = 1 * APERTURE_BYTES
"""The generic address of the first byte of a block's shared memory."""

LOCAL_BASE = 2 * APERTURE_BYTES
"""The generic address of the first byte of a thread's local memory."""

HEAP_BASE = 4 * APERTURE_BYTES
"""Global memory, which also holds `.const` variables and backs local memory, starts here."""

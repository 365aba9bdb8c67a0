"""The map of a context's 4 GiB address window. The hardware sees only offsets into it.

Until there is an MMU, the heap maps linearly: offset `HEAP_BASE + n` is byte `n` of device memory, for `n` below the
limit that the driver sets. Queues, code and constants lie in device memory above that limit, out of a kernel's reach.
"""

WINDOW_BYTES = 1 << 32

APERTURE_BYTES = 16 << 20
"""The window begins with four apertures of this size. The first (null pointers) and the last are unmapped."""

SHARED_BASE = 1 * APERTURE_BYTES
"""The generic address of the first byte of a block's shared memory."""

LOCAL_BASE = 2 * APERTURE_BYTES
"""The generic address of the first byte of a thread's local memory."""

HEAP_BASE = 4 * APERTURE_BYTES
"""Global memory, which also holds `.const` variables and backs local memory, starts here."""

"""What a kernel is assembled for."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from baikal.arch.config import MAX_THREAD_REGISTERS, Config
from baikal.arch.units import Units
from baikal.ptx.errors import LimitError, LinkError
from baikal.ptx.module import Module

MIN_REGISTER_LIMIT = 24
"""A lower `.maxnreg` is raised to this, as by NVIDIA's assembler."""

MAX_SHORT_GRID = 0xFFFF
"""The most blocks along y and z. A grid with more along x is *long*."""
NEAR_BYTES = 1 << 30
"""Under `memcheck`, an address that is known to lie less than this above its anchor needs no check."""

Shape = tuple[int, int, int]


class Variant(NamedTuple):
    """What a launch needs that the usual build of its kernel does not give."""

    memcheck: bool = False
    """Every address that may lie far from its pointer is checked at its full width."""
    watched: bool = False
    """For the sanitizer: every meeting of threads is an instruction, and under `memcheck` shared arrays lie apart."""
    strays: tuple[int, ...] = ()
    """The offsets of the parameters that do not point into the window, though the usual build takes them to."""
    fills_shared: bool = False
    """A block takes all the shared memory of its SM, and leaves none for the library."""
    registers: int = MAX_THREAD_REGISTERS
    """The most that a thread may use, if several blocks have to fit an SM."""
    long_grid: bool = False
    """Under `memcheck`, which otherwise bounds an index by taking the grid to be short."""


USUAL = Variant()


class Target(NamedTuple):
    """All that the assembler knows of the device and of the launch.

    No stage sees a `Config`, and the target is part of the cache's key. So whatever code may depend on belongs here,
    and two devices with the same target share their kernels.
    """

    units: Units = Units.BASE
    block: Shape | None = None
    """The shape of the blocks, or None for code that suits any."""
    registers: int = MAX_THREAD_REGISTERS
    """The most that a thread may use."""
    variant: Variant = USUAL


def target_for(
    module: Module, name: str, config: Config, block: Sequence[int] | None, variant: Variant = USUAL
) -> Target:
    """The target under which a block of the kernel `name` fits the device, and the kernel's own directives hold."""
    if name not in module.kernels:
        raise LinkError(f"there is no kernel {name}")
    entry, shape = module.kernels[name], None
    if block := block or entry.required_block:
        x, y, z = (*block, 1, 1)[:3]
        if min(x, y, z) < 1 or math.prod(block) > config.max_block_threads:
            cause = f"a block must have 1 to {config.max_block_threads:,} threads, not {x}x{y}x{z}"
            raise LimitError(cause, kernel=name)
        shape, threads = (x, y, z), x * y * z
    else:
        threads = min(entry.max_threads or 1, config.max_block_threads)
    limit = max(entry.max_registers or MAX_THREAD_REGISTERS, MIN_REGISTER_LIMIT)
    return Target(config.units, shape, min(limit, config.max_registers(threads), variant.registers), variant)

"""A memory with one write port, in a line or two."""

from typing import Any

from amaranth import Module
from amaranth.lib import memory
from amaranth.utils import ceil_log2


class Ram:
    """Adds a memory to `m`, with `depth` rounded up to a power of two. Nothing may depend on its first contents.

    `style` is `distributed`, `block` or `ultra`. Without one, the rule in `hdl.primitives` chooses.
    """

    def __init__(self, m: Module, name: str, shape: Any, depth: int, *, style: str | None = None) -> None:
        self._m = m
        attrs = {"ram_style": style} if style else {}
        self._memory = memory.Memory(shape=shape, depth=1 << ceil_log2(depth), init=[], attrs=attrs, src_loc_at=1)
        m.submodules[name] = self._memory

    def write(self, enable: Any, address: Any, value: Any, *, granularity: int | None = None) -> None:
        port = self._memory.write_port(granularity=granularity)
        self._m.d.comb += [port.en.eq(enable), port.addr.eq(address), port.data.eq(value)]

    def peek(self, address: Any) -> Any:
        """The word at `address` in this same cycle, which makes the memory one of LUTs.

        Call it outside any `m.If`, whose condition would else gate the address and so lie on the way to the data.
        """
        return self._read(address, "comb")

    def read(self, address: Any, *, enable: Any = None) -> Any:
        """The word that was at `address` in the last cycle (that had `enable`), before any write of that cycle."""
        return self._read(address, "sync", enable)

    def _read(self, address: Any, domain: str, enable: Any = None) -> Any:
        port = self._memory.read_port(domain=domain)
        self._m.d.comb += port.addr.eq(address)
        if enable is not None:
            self._m.d.comb += port.en.eq(enable)
        return port.data

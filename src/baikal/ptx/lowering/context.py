"""What all the functions of one kernel share while they are lowered."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple, Protocol

from baikal.arch import services
from baikal.arch.config import WARP_SIZE
from baikal.arch.isa import ThreadIndex
from baikal.arch.kernel import SymbolAddress
from baikal.arch.window import LOCAL_BASE
from baikal.ptx import ir, library, parser, syntax
from baikal.ptx.errors import LimitError, LinkError, MalformedError, UnsupportedError
from baikal.ptx.ir import aligned
from baikal.ptx.lowering.builder import Builder
from baikal.ptx.lowering.fusing import Plan
from baikal.ptx.lowering.scopes import Binding, Callee, Scope, Storage
from baikal.ptx.module import Module, Symbol
from baikal.ptx.target import Target

LIBRARY = "<library>"
MAX_BLOCK_THREADS = 1024
MAX_KERNEL_STATEMENTS = 2 * parser.MAX_STATEMENTS
"""Of a kernel and its callees, with all that is inlined and expanded in them."""
_DYNAMIC_ALIGNMENT = 16
_SHARED_GAP_BYTES = 128
"""Between shared arrays, where an overrun of one is to be noticed."""
_SHARED_ORIGIN = 1024
"""Where shared memory begins on NVIDIA's GPUs too."""


class Outline(NamedTuple):
    """What must be known of a function before its body is lowered."""

    body: syntax.Scope
    inlines: bool
    allocates: bool
    addressed: frozenset[str]
    """The names that a `mov` or a `cvta` reads, and the arrays that are indexed."""


@functools.cache
def library_routine(name: str) -> Symbol | None:
    if (text := library.routine(name)) is None:
        return None
    unit = parser.parse_unit(LIBRARY, text, header=False)
    return Symbol(unit, unit.routines[name])


class Watcher(Protocol):
    """Adds code of its own to a kernel."""

    def precede(self, builder: Builder, statement: syntax.Statement, scope: Scope) -> None:
        """Called before each of the program's own statements is lowered, under its guard."""

    def follow(self, builder: Builder, statement: syntax.Statement, scope: Scope) -> None:
        """Called after each of the program's own statements has been lowered, under its guard."""

    def settle(self, program: ir.Program) -> None:
        """Called once the frames have been placed."""


class Context:
    watcher: Watcher | None = None

    def __init__(self, module: Module, target: Target) -> None:
        self.module, self.block, self.units = module, target.block, target.units
        self.variant = target.variant
        self.program = ir.Program()
        self.functions: dict[Symbol, ir.Function] = {}
        self.outlines: dict[Symbol, Outline] = {}
        self.fusions: Plan = {}
        """Of all the functions that have an outline."""
        self.waiting: list[Symbol] = []
        """The functions that are still to be lowered."""
        threads = math.prod(self.block) if self.block else MAX_BLOCK_THREADS
        self.thread = ir.Input(ThreadIndex.TID, (1 << (threads - 1).bit_length()) - 1)
        self.lane = ir.Input(ThreadIndex.LANE, WARP_SIZE - 1)
        self.static_shared_bytes = ir.Value()
        self._shared_origin = ir.Value()
        self.origins: dict[str, ir.Operand] = {"shared": self._shared_origin, "local": LOCAL_BASE}
        """The address that a program sees for a space's first byte. It is not 0, so that a pointer which steps down
        past an array's start compares as less."""
        # As under ptxas, dynamic shared memory anywhere in the module pads the static part of every kernel.
        texts = {unit for unit, _ in module.entries.values()}
        declared = (variable for unit in texts for variable in unit.variables.values())
        dynamic = any(variable.space == "shared" and variable.linkage == "extern" for variable in declared)
        self._dynamic_alignment = _DYNAMIC_ALIGNMENT if dynamic else 1
        self._shared: dict[syntax.Declaration, int] = {}
        self._reserved: dict[syntax.Declaration, ir.Value] = {}
        self._statements = 0
        self._own_shared_bytes = 0
        """What the program's shared variables take without gaps."""
        self._names_dynamic = False

    def count(self, statements: int) -> None:
        """Whatever a short text can multiply counts as statements, and is counted before it is made."""
        self._statements += statements
        if self._statements > MAX_KERNEL_STATEMENTS:
            raise LimitError(f"the kernel expands to more than {MAX_KERNEL_STATEMENTS:,} statements")

    def function(self, symbol: Symbol) -> ir.Function:
        if symbol not in self.functions:
            function = ir.Function(symbol.item.name, is_kernel=not self.functions, library=symbol.unit.file == LIBRARY)
            self.functions[symbol] = function
            self.program.functions.append(function)
            self.waiting.append(symbol)
        return self.functions[symbol]

    def global_name(self, unit: syntax.Unit, name: str) -> Binding | None:
        """What a name means outside all functions."""
        in_library = unit.file == LIBRARY
        if in_library and name in services.SYMBOLS:
            return Storage("global", ir.given(SymbolAddress(name)))
        symbol = self.module.find(unit, name)
        if symbol and isinstance(symbol.item, syntax.Declaration):
            return self.storage(symbol.item)
        if in_library:
            symbol = library_routine(name)
        elif name in unit.routines and not name.startswith(library.ROUTINE_PREFIX):
            symbol = symbol or library_routine(name)
        if symbol or name in unit.routines:
            return Callee(name, symbol)
        if name in unit.variables:
            raise LinkError(f"{name} is declared but not defined")
        return None

    def storage(self, variable: syntax.Declaration) -> Storage:
        """Where a variable is that has only one instance in a block or more."""
        if variable.space == "shared":
            return Storage("shared", self._shared_address(variable), variable.scalar_bytes)
        if variable.type in ("texref", "samplerref", "surfref") or variable.space == "tex":
            raise UnsupportedError(f"{variable.name} is a texture or surface reference; only objects are supported")
        if (key := self.module.key(variable)) is None:
            raise MalformedError(f"{variable.name} cannot be a .{variable.space} variable here")
        return Storage(variable.space, ir.given(SymbolAddress(key)), variable.scalar_bytes)

    def _shared_address(self, variable: syntax.Declaration) -> ir.Operand:
        if variable.linkage == "extern" and not variable.elements:
            self._dynamic_alignment = max(self._dynamic_alignment, variable.alignment, _DYNAMIC_ALIGNMENT)
            self._names_dynamic = True
            self.program.shared_names[variable.name] = self.static_shared_bytes
            return self.static_shared_bytes
        if variable not in self._shared:
            self._shared[variable] = self._after_gap(self.program.shared_bytes, variable.alignment)
            self.program.shared_names[variable.name] = self._shared[variable]
            self._own_shared_bytes = aligned(self._own_shared_bytes, variable.alignment) + variable.size_bytes
            self.program.shared_bytes = self._shared[variable] + variable.size_bytes
        return self._shared[variable] & ir.WORD_MASK

    def _after_gap(self, end: int, alignment: int) -> int:
        """Where the next part of shared memory starts. Like the library's variables, a gap is not the program's."""
        if not (end and self.variant.memcheck and self.variant.watched) or self.variant.fills_shared:
            return aligned(end, alignment)
        start = aligned(end + _SHARED_GAP_BYTES, alignment)
        self.program.shared_gaps += ((end, start),)
        return start

    def reserve_shared(self, variable: syntax.Declaration) -> Storage:
        """A `.shared` variable of the library's. It lies after the program's own, and is not counted among them."""
        return Storage("shared", self._reserved.setdefault(variable, ir.Value()))

    def finish(self) -> ir.Program:
        program, end = self.program, self.program.shared_bytes
        own_bytes = aligned(self._own_shared_bytes, self._dynamic_alignment)
        for variable, address in self._reserved.items():
            start = aligned(end, variable.alignment)
            address.alias, end = start & ir.WORD_MASK, start + variable.size_bytes
        program.shared_bytes = (self._after_gap if self._names_dynamic else aligned)(end, self._dynamic_alignment)
        program.shared_padding_bytes = program.shared_bytes - end
        program.shared_reserved_bytes = program.shared_bytes - own_bytes
        self.static_shared_bytes.alias = program.shared_bytes & ir.WORD_MASK
        alignments = (variable.alignment for variable in self._shared)
        self._shared_origin.alias = max(_SHARED_ORIGIN, self._dynamic_alignment, *alignments)
        return program

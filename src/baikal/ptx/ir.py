"""The intermediate form: the machine's instructions and a few more, in SSA, with no guards and no registers.

An instruction of `arch.opcodes` keeps its name, its modifiers and the order of its operands. One that moves several
registers has a result or an operand for each. `PSEUDO` lists the others.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from baikal.arch.isa import Special
from baikal.arch.kernel import Launch
from baikal.arch.opcodes import OPCODES, Unit

WORD_MASK = 0xFFFFFFFF
SIGN = 0x80000000
FRAME_GRANULE = 16
MAX_DISPLACEMENT = 1 << 20
"""Less than this may be added to an address after its `check`. If that carries the address over either end of the
window, it lands among the window's first bytes, where nothing is ever mapped."""

PSEUDO = {
    "phi": "the operand that belongs to the predecessor from which the thread came",
    "pack": "a wide value from two words; with `index`, it is no pointer unless one of its further operands may be",
    "low": "the low word of a wide value",
    "high": "its high word",
    "add64": "the sum of wide values",
    "sub64": "their difference",
    "selp64": "`selp` of wide values",
    "pointer": "a wide value, now known to be a pointer",
    "offset": "the window offset to which a wide value points; the access will add its second operand, a constant",
    "check": "the low half of an address; stops the kernel unless the high half is the window's",
    "screen": "its first operand; if its predicate is true, first a `check` of the next two",
    "reject": "if its predicate is true, stops the kernel and reports an address's halves through a table",
    "fold": "the correctly rounded `function` of a literal, or 0; see `passes.approximations`",
    "read": "the present value of something that changes, such as the clock",
    "write": "sets a reserved register",
    "await": "waits until its operand has been loaded",
    "poll": "nothing; marks a loop that may be waiting for another thread",
    "enter": "a function's return address and arguments",
    "jump": "goes to the successor",
    "branch": "goes to the first successor if its operand is true, else to the second",
    "diverged": "goes to the first successor if some live thread is not active, else to the second",
    "switch": "goes to the successor that entry `operand` of `table` numbers; its result is a scratch register",
}
PRODUCTS = frozenset(op.name.lower() for op, row in OPCODES.items() if row.unit is Unit.MATRIX)
"""They have no effect, but read the operands of the whole warp."""
_PER_THREAD = (Unit.LANES, Unit.QUARTER, Unit.DOUBLE)
ARITHMETIC = frozenset(op.name.lower() for op, row in OPCODES.items() if row.unit in _PER_THREAD)
CHECKS = frozenset(("check", "screen"))
"""Their modifier `displacement` is what the access adds to the address, and serves only a fault's message."""
_WIDE_OPS = frozenset(("pack", "low", "high", "add64", "sub64", "selp64", "pointer", "offset"))
PURE = ARITHMETIC - {"vote"} | _WIDE_OPS | CHECKS | {"phi"}
"""What depends on its operands alone, and has no effect. But a check must not run where its access would not."""
LOADS = frozenset(("ld", "ldm"))
ACCESSES = LOADS | {"st", "atom"}
"""Their operands are `a`, `b`, the offset, and then the data."""
DATA = 3
"""The index of an access's first data operand."""
GROUPS = {op.name.lower(): row.groups for op, row in OPCODES.items() if row.groups}
"""The other ops that have several words in a field, and how many in each."""
COMMUTATIVE = frozenset(("add", "mul", "min", "max", "and", "or", "xor"))

# The tables of `setp` and `plop`, as functions of their first and second input.
FIRST, SECOND, EVERY = 0b1100, 0b1010, 0b1111
TABLES = {"and": FIRST & SECOND, "or": FIRST | SECOND, "xor": FIRST ^ SECOND}
NOT_FIRST = FIRST ^ EVERY


def aligned(offset: int, alignment: int = FRAME_GRANULE) -> int:
    return offset + -offset % alignment


class Kind(enum.Enum):
    PREDICATE = "p"
    WORD = "v"
    WIDE = "w"


PREDICATE, WORD, WIDE = Kind.PREDICATE, Kind.WORD, Kind.WIDE


class Value:
    """A result. A pass replaces it everywhere by setting `alias`; `Function.settle` then updates the operands."""

    __slots__ = ("alias", "definition", "kind", "ones")

    def __init__(self, kind: Kind = WORD) -> None:
        self.kind = kind
        self.alias: Operand | None = None
        self.definition: Instruction = _NOTHING
        self.ones = WORD_MASK
        """The bits that may be set."""


class Input:
    """An operand that no instruction computes: a constant of the launch, a special register, a place in the code."""

    __slots__ = ("ones", "what")

    def __init__(self, what: Any, ones: int = WORD_MASK) -> None:
        self.what, self.ones = what, ones


Operand = Value | Input | int
"""An integer is an unsigned word, or 0 or 1 for a predicate."""


@functools.lru_cache(maxsize=None, typed=True)
def given(what: Any) -> Input:
    """The one `Input` for a `kernel.Constant`, an `isa.Special` or an `isa.ThreadIndex`."""
    return Input(what)


UNDEFINED = Input("undefined")
WINDOW_HIGH = given(Launch.WINDOW_HIGH)
PARAMETERS = given(Launch.PARAMETERS)
STACK = Input("stack")
"""The reserved register that holds the end of the innermost dynamic frame."""
EXCHANGE = Input("exchange")
BALLOT = Input("ballot")
"""The reserved register and predicate through which threads at different addresses shuffle and vote."""
FUNCTION_TABLE = Input("functions")
"""The address of a jump to each function whose address is taken."""


class Modifiers(dict[str, Any]):
    """Made only by `modifiers`, so equal ones are identical. Those left out are 0."""

    def __missing__(self, name: str) -> int:
        return 0

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def but(self, **changes: Any) -> Modifiers:
        return modifiers(**{**self, **changes})


@functools.cache
def _interned(items: frozenset[tuple[str, Any]]) -> Modifiers:
    return Modifiers(sorted(items))


@functools.cache
def modifiers(**values: Any) -> Modifiers:
    return _interned(frozenset((name, v if isinstance(v, tuple) else int(v)) for name, v in values.items() if v))


PLAIN = modifiers()


class Place(NamedTuple):
    """The statement that an instruction comes from. A template's instructions take the place of what it expands."""

    file: str = ""
    line: int = 0
    library: bool = False


class Instruction:
    """An operation of the intermediate form. It makes itself the definition of its results."""

    __slots__ = ("modifiers", "op", "operands", "place", "results")

    def __init__(
        self, op: str, results: list[Value], operands: list[Operand], place: Place, modifiers: Modifiers = PLAIN
    ) -> None:
        self.op, self.results, self.operands, self.place, self.modifiers = op, results, operands, place, modifiers
        for result in results:
            result.definition = self

    def become(self, op: str, operands: Sequence[Operand], modifiers: Modifiers = PLAIN) -> None:
        self.op, self.operands, self.modifiers = op, list(operands), modifiers


_NOTHING = Instruction("", [], [], Place())


def resolve(operand: Operand) -> Operand:
    """What has replaced an operand, if anything."""
    end = operand
    while isinstance(end, Value) and end.alias is not None:
        end = end.alias
    while isinstance(operand, Value) and operand.alias is not None:
        operand.alias, operand = end, operand.alias
    return end


def definition(operand: Operand) -> Instruction:
    """The instruction that computes an operand, or else one whose `op` is empty."""
    return operand.definition if isinstance(operand, Value) else _NOTHING


def writes_group(instruction: Instruction) -> bool:
    """Whether its results are words that lie in consecutive registers."""
    return len(instruction.results) > 1 and (instruction.op in ACCESSES or instruction.op in GROUPS)


def is_special(operand: Operand) -> bool:
    """Whether only the field `a` can hold it."""
    return isinstance(operand, Input) and isinstance(operand.what, Special)


def ones(operand: Operand) -> int:
    return operand if isinstance(operand, int) else operand.ones


class Variable:
    """Something that can be assigned many times, until `passes.ssa` has run."""

    __slots__ = ("kind",)

    def __init__(self, kind: Kind = WORD) -> None:
        self.kind = kind


@dataclass(eq=False, slots=True)
class Loop:
    """A natural loop."""

    header: Block
    parent: Loop | None = None
    depth: int = 1


@dataclass(eq=False, slots=True)
class Block:
    """A basic block: phis, a body, and the terminator `end`. No two edges join the same two blocks."""

    phis: list[Instruction] = field(default_factory=list)
    body: list[Instruction] = field(default_factory=list)
    end: Instruction = _NOTHING
    predecessors: list[Block] = field(default_factory=list)
    successors: list[Block] = field(default_factory=list)
    rank: float = 0
    """Its order in the source."""
    reads: dict[Variable, Value] = field(default_factory=dict)
    """Until `passes.ssa` has run, what stands for each variable's value on entry."""
    writes: dict[Variable, Operand] = field(default_factory=dict)
    """Likewise, the values on leaving."""
    index: int = 0
    """Its position in `Function.blocks`."""
    dominated: range = range(0)
    """The blocks that it dominates, numbered in the preorder of the dominator tree. It is the first."""
    loop: Loop | None = None

    @property
    def depth(self) -> int:
        return self.loop.depth if self.loop else 0

    @property
    def instructions(self) -> list[Instruction]:
        return [*self.phis, *self.body, self.end]

    @property
    def only_exits(self) -> bool:
        return self.end.op == "exit" and not self.body

    def dominates(self, other: Block) -> bool:
        return other.dominated.start in self.dominated

    def finish(self, end: Instruction, *successors: Block) -> None:
        self.end, self.successors = end, list(successors)
        for successor in successors:
            successor.predecessors.append(self)

    def take_end(self, other: Block) -> None:
        """Takes over another block's terminator and its edges, in their places among the successors' predecessors."""
        self.end, self.successors = other.end, other.successors
        for successor in self.successors:
            successor.predecessors[successor.predecessors.index(other)] = self

    def forget(self, predecessor: Block) -> None:
        position = self.predecessors.index(predecessor)
        del self.predecessors[position]
        for phi in self.phis:
            del phi.operands[position]


class Function:
    """A kernel or a `.func`, as a control-flow graph whose first block is the entry."""

    def __init__(self, name: str, *, is_kernel: bool = False, library: bool = False) -> None:
        self.name, self.is_kernel, self.library = name, is_kernel, library
        self.blocks: list[Block] = []
        self.address = Input(self)
        self.callees: dict[Function, None] = {}
        self.frame = Value()
        """The local address of its `.local` variables."""
        self.frame_bytes = 0
        self.frame_alignment = FRAME_GRANULE
        self.allocates = False
        """Whether it has an `alloca`."""
        self.recursive = False
        self.quiet = False
        """Whether it is known never to wait for another thread."""

    def set_blocks(self, blocks: list[Block]) -> None:
        """Lists these blocks, in this order, and gives each its `index`."""
        self.blocks = blocks
        for index, block in enumerate(blocks):
            block.index = index

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.phis
            yield from block.body
            yield block.end

    def settle(self) -> None:
        """Makes all the replacements that `Value.alias` has announced."""
        for instruction in self.instructions():
            settle(instruction)


def direct_callee(call: Instruction) -> Function | None:
    """The function that a `call` names. None if the call is indirect."""
    target = call.operands[0]
    return target.what if isinstance(target, Input) and isinstance(target.what, Function) else None


def settle(instruction: Instruction) -> None:
    for operand in instruction.operands:
        if isinstance(operand, Value) and operand.alias is not None:
            instruction.operands = [resolve(each) for each in instruction.operands]
            return


@dataclass(eq=False)
class Program:
    """A kernel, which is the first function, and all that it may call."""

    functions: list[Function] = field(default_factory=list)
    table: list[Function | None] = field(default_factory=list)
    """What an indirect call reaches by each function number."""
    shared_bytes: int = 0
    shared_padding_bytes: int = 0
    shared_reserved_bytes: int = 0
    shared_names: dict[str, Operand] = field(default_factory=dict)
    """The address of each shared variable."""
    shared_gaps: tuple[tuple[int, int], ...] = ()
    local_bytes: int = 0
    """Of the static frames."""

"""Atomics on floats and on 16 bits: loops around the hardware's compare-and-swap, unless a unit adds f32."""

from baikal.arch.units import Units
from baikal.ptx.library.forms import Use, form, when

_SPACES = "global|shared|shared::cta"
_SEMANTICS = "relaxed|acquire|release|acq_rel"
_SCOPES = "cta|gpu|sys"
_QUALIFIERS = f"{_SEMANTICS}?.{_SCOPES}?.{_SPACES}?"
_LINKS = 4
"""How many threads a running sum passes in one turn of its loop. This many or fewer just retry, each by itself."""


def _forms(operation: str, types: str) -> tuple[str, str]:
    modifiers = f"{_QUALIFIERS}.{operation}.L2::cache_hint?.{types}"
    return f"atom.{modifiers} d, [a], b, policy?", f"red.{modifiers} [a], b, policy?"


def _operand(use: Use, after_address: int) -> str:
    return f"${after_address + (use.opcode == 'atom')}"


def _swap(use: Use, bits: int, address: str) -> str:
    return f"atom{use.keep(f'{_SEMANTICS}|{_SCOPES}|{_SPACES}')}.cas.b{bits} found, {address}, old, new;"


def _read(use: Use, bits: int, address: str) -> str:
    return f".reg .b{bits} old, new, found; .reg .pred again; ld.volatile{use.keep(_SPACES)}.b{bits} found, {address};"


def _attempt(use: Use, bits: int, address: str, update: str) -> str:
    """Replaces `old` by the `new` that `update` makes of it. A thread only fails when another has succeeded."""
    return f"mov.b{bits} old, found; {update} {_swap(use, bits, address)} setp.ne.b{bits} again, found, old;"


def _loop(use: Use, bits: int, address: str, update: str) -> str:
    return f"{_read(use, bits, address)} retry: {_attempt(use, bits, address, update)} @again bra retry;"


@form(*_forms("add", "f64"), *_forms("add.noftz", "f16x2|bf16x2"))
def add_float(use: Use) -> str:
    update = f"add.rn.{use.type} new, old, {_operand(use, 1)};"
    return _loop(use, use.bits, _operand(use, 0), update) + when(use.opcode == "atom", f"mov.b{use.bits} $0, old;")


@form(*_forms("add", "f32"))
def add_single(use: Use) -> str:
    """The sum flushes subnormals in global memory, but not in shared memory.

    Without the unit for it, the threads that fail and have the address of the highest one pass a running sum from lane
    to lane, and that one swaps in the total. So the sums are still rounded one by one, but a warp wins only once.
    """
    address, generic = _operand(use, 0), not use.choice(_SPACES)
    if Units.FLOAT_ATOMICS in use.units:
        qualifiers, old = use.keep(f"{_SEMANTICS}|{_SCOPES}|{_SPACES}"), "$0" if use.opcode == "atom" else "_"
        return f"native.atom{qualifiers}.fadd.f32 {old}, {address}, {_operand(use, 1)};"

    def add(to: str, guard: str = "") -> str:
        text = f"add.rn{when('global' in use, '.ftz')}.f32 sum, {to}, addend;"
        text += when(generic, f"@flushes add.rn.ftz.f32 sum, {to}, addend;")
        return text + f"{guard} mov.b32 new, sum;"

    attempt = _attempt(use, 32, address, add("old") + "mov.b32 before, old;")
    return f"""
        .reg .b32 addend, sum, before, place, leader, peers, previous, left, t;
        .reg .pred flushes, peer, follows, p;
        mov.f32 addend, {_operand(use, 1)};
        {when(generic, f"isspacep.global flushes, {address}_0;")}
        {_read(use, 32, address)}
        {attempt}
        @!again bra done;
    together:
        mov.u32 place, {address}_0;
        activemask.b32 peers;
        popc.b32 left, peers;
        setp.le.u32 p, left, {_LINKS};
        @p bra alone;
        native.bfind leader, peers;
        shfl.idx.b32 t, place, leader, 31;
        setp.eq.b32 peer, t, place;
        vote.ballot.b32 peers, peer;
        popc.b32 left, peers;
        setp.le.u32 p, left, {_LINKS};
        @p bra alone;
        selp.b32 leader, leader, %laneid, peer;
        and.b32 previous, peers, %lanemask_lt;
        setp.ne.and.b32 follows, previous, 0, peer;
        native.bfind previous, previous;
        shfl.idx.b32 old, found, leader, 31;
        {add("old")}
    chain:
        {_LINKS * ("shfl.idx.b32 before, new, previous, 31;" + add("before", "@follows"))}
        sub.s32 left, left, {_LINKS};
        setp.gt.s32 p, left, 1;
        @p bra chain;
        selp.b32 before, before, old, follows;
        setp.eq.b32 p, leader, %laneid;
        @p {_swap(use, 32, address)}
        shfl.idx.b32 found, found, leader, 31;
        setp.ne.b32 again, found, old;
        @again bra together;
        bra done;
    alone:
        {attempt}
        @again bra alone;
    done:
        {when(use.opcode == "atom", "mov.b32 $0, before;")}
    """


@form(*_forms("add.noftz", "f16|bf16"), f"atom.{_QUALIFIERS}.cas.b16 d, [a], b, c")
def update_half_word(use: Use) -> str:
    kind = "64" if use.choice(_SPACES) in ("global", "") else "32"
    if "cas" in use:
        change = "setp.eq.b16 again, half, $2; selp.b16 changed, $3, half, again;"
    else:
        change = f"add.rn.{use.type} changed, half, {_operand(use, 1)};"
    update = f"shr.u32 half, old, place; {change} bfi.b32 new, changed, old, place, 16;"
    return f"""
        .reg .b{kind} word;
        .reg .b32 place, half, changed;
        mov.u{kind} word, {_operand(use, 0)}_0;
        and.b32 place, word, 2;
        shl.b32 place, place, 3;
        and.b{kind} word, word, -3;         // an odd address stays odd, and faults
        {_loop(use, 32, "[word]", update)}
        {when(use.opcode == "atom", "mov.b16 $0, half;")}
    """

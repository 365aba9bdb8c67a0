"""Atomics on floats and on 16 bits, as loops around the hardware's compare-and-swap."""

from baikal.ptx.library.forms import Use, form, when

_SPACES = "global|shared|shared::cta"
_SEMANTICS = "relaxed|acquire|release|acq_rel"
_SCOPES = "cta|gpu|sys"
_QUALIFIERS = f"{_SEMANTICS}?.{_SCOPES}?.{_SPACES}?"


def _forms(operation: str, types: str) -> tuple[str, str]:
    modifiers = f"{_QUALIFIERS}.{operation}.L2::cache_hint?.{types}"
    return f"atom.{modifiers} d, [a], b, policy?", f"red.{modifiers} [a], b, policy?"


def _operand(use: Use, after_address: int) -> str:
    return f"${after_address + (use.opcode == 'atom')}"


def _loop(use: Use, bits: int, address: str, update: str) -> str:
    """Replaces `old` by the `new` that `update` makes of it. A thread only fails when another has succeeded."""
    space = use.keep(_SPACES)
    return f"""
        .reg .b{bits} old, new, found;
        .reg .pred again;
        ld.volatile{space}.b{bits} found, {address};
    retry:
        mov.b{bits} old, found;
        {update}
        atom{use.keep(f"{_SEMANTICS}|{_SCOPES}")}{space}.cas.b{bits} found, {address}, old, new;
        setp.ne.b{bits} again, found, old;
        @again bra retry;
    """


@form(*_forms("add", "f32|f64"), *_forms("add.noftz", "f16x2"))
def add_float(use: Use) -> str:
    """An f32 sum flushes subnormals in global memory, but not in shared memory."""
    address, addend = _operand(use, 0), _operand(use, 1)
    text, update = "", f"add.rn{when(use.type == 'f32' and 'global' in use, '.ftz')}.{use.type} new, old, {addend};"
    if use.type == "f32" and not use.choice(_SPACES):
        text = f".reg .pred flushes; isspacep.global flushes, {address}_0;"
        update += f"@flushes add.rn.ftz.f32 new, old, {addend};"
    return text + _loop(use, use.bits, address, update) + when(use.opcode == "atom", f"mov.b{use.bits} $0, old;")


@form(*_forms("add.noftz", "f16"), f"atom.{_QUALIFIERS}.cas.b16 d, [a], b, c")
def update_half_word(use: Use) -> str:
    kind = "64" if use.choice(_SPACES) in ("global", "") else "32"
    if "cas" in use:
        change = "setp.eq.b16 again, half, $2; selp.b16 changed, $3, half, again;"
    else:
        change = f"add.rn.f16 changed, half, {_operand(use, 1)};"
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

"""Moves, loads, stores, atomics, fences, and conversions between address spaces."""

from __future__ import annotations

from baikal.arch import window
from baikal.arch.kernel import ParameterWord, SymbolAddress
from baikal.arch.modifiers import Atomic, Space
from baikal.ptx import ir
from baikal.ptx.ir import WIDE, WORD_MASK, Modifiers, Operand, Value
from baikal.ptx.lowering.builder import Builder
from baikal.ptx.lowering.scopes import Argument, KernelParameter, Register, Storage
from baikal.ptx.lowering.site import Item, Site, kind_of, native
from baikal.ptx.syntax import Address, Element, Name

_TYPES = "b8|b16|b32|b64|u8|u16|u32|u64|s8|s16|s32|s64|f16|f16x2|bf16|bf16x2|f32|f64|b128"
_SHARED = "shared|shared::cta"
_PARAMETERS = "param|param::entry|param::func"
_SPACES = f"global|const|local|{_SHARED}|{_PARAMETERS}"
_SCOPES = "cta|gpu|sys"
_EVICTION = "|".join(f"L1::{name}" for name in ("evict_normal", "evict_unchanged", "evict_first", "evict_last"))
_HINTS = f"{_EVICTION}|L1::no_allocate?.L2::evict_normal|L2::evict_first|L2::evict_last?.L2::cache_hint?"
_SHAPE = f"v2|v4|v8?.{_TYPES}"
_ATOMIC = f"relaxed|acquire|release|acq_rel?.{_SCOPES}?.global|{_SHARED}?.L2::cache_hint?"
_OPERATIONS = ("and|or|xor.b32|b64", "add|min|max.u32|s32|u64|s64", "inc|dec.u32")
_APERTURES = {"shared": window.SHARED_BASE, "local": window.LOCAL_BASE}
_LARGEST_ACCESS_WORDS = 4
_ELEMENT = "the element"
"""A name that no program can declare."""


def _space(site: Site) -> str:
    return site.choice(_SPACES).partition("::")[0]


def _shape(site: Site, index: int) -> tuple[tuple[Item, ...], str, int]:
    """The elements of the data operand, their type, and the size of all in bytes."""
    count = int(site.choice("v2|v4|v8", "v1")[1:])
    size_bytes = count * site.bits // 8
    if site.bits == 128:
        return site.items(site.operands[index], 2 * count), "b64", size_bytes
    return site.items(site.operands[index], count), site.type, size_bytes


@native(f"mov.pred|{_TYPES} d, a")
def move(site: Site) -> None:
    """A vector on either side divides the type's bits among its elements."""
    targets, sources = site.items(site.operands[0]), site.items(site.operands[1])
    if len(targets) == len(sources) == 1 and site.bits <= 64:
        site.write(targets[0], site.read(sources[0], site.type), site.type)
        return
    sizes = [site.bits // max(len(items), 1) for items in (targets, sources)]
    if any(len(items) not in (1, 2, 4) or not 8 <= size <= 64 for items, size in zip((targets, sources), sizes)):
        raise site.malformed("a vector must have two or four elements of 8 to 64 bits")
    site.scatter(targets, site.words(sources, f"b{sizes[1]}"), f"b{sizes[0]}")


@native(f"mov.v2|v4.{_TYPES} d, a")
def move_vector(site: Site) -> None:
    (targets, kind, _), source = _shape(site, 0), site.operands[1]
    if isinstance(source, Name) and source.name in ("%tid", "%ntid", "%ctaid", "%nctaid"):
        sources: tuple[Item, ...] = tuple(Name(f"{source.name}.{axis}") for axis in "xyzw")
    else:
        sources = _shape(site, 1)[0]
    for target, value in zip(targets, [site.read(item, kind) for item in sources]):
        site.write(target, value, kind)


def _address(site: Site, index: int) -> Address:
    operand = site.operands[index]
    if isinstance(operand, Element):
        return _element(site, operand)
    if not isinstance(operand, Address) or operand.rest:
        raise site.malformed("expected an address in brackets")
    return operand


def _element(site: Site, element: Element) -> Address:
    """An element whose index is in a register becomes a variable of its own, or else a pointer."""
    if element.register is None:
        return Address(element.array, element.offset * site.scalar_bytes(element.array))
    emit, array, address = site.emit, site.binding(element.array), site.address_of(element)
    if isinstance(array, Storage) and array.space in _APERTURES:
        start = emit("sub", emit.low(address), site.body.context.origins[array.space])
        site.scope.names[_ELEMENT] = Storage(array.space, start)
    else:
        site.scope.names[_ELEMENT] = pointer = Register(64)
        emit.write(pointer, address)
    return Address(_ELEMENT)


def _locate(site: Site, address: Address) -> tuple[Space, Operand]:
    """The hardware's space, and the 32-bit base in it, to which the access adds the address's offset."""
    emit, space = site.emit, _space(site)
    base: Operand = 0
    if address.base:
        binding = site.binding(address.base)
        if isinstance(binding, Storage):
            if space not in ("", "param", binding.space):
                raise site.malformed(f"{address.base} is a .{binding.space} variable")
            return Space[binding.space.upper()] if binding.space in _APERTURES else Space.GLOBAL, binding.address
        base = site.value_of(binding, address.base)
    if space == "param":  # as in NVIDIA's ABI, taking the address of a function's parameter makes it local
        space = "local" if site.scope.activation.after else "global"
    if kind_of(base) is ir.PREDICATE:
        raise site.malformed("a predicate cannot be an address")
    if space in _APERTURES:
        word = emit.low(base) if kind_of(base) is WIDE else base
        return Space[space.upper()], emit("sub", word, site.body.context.origins[space])
    pointer = base if kind_of(base) is WIDE else emit.widen(base, False)
    return Space.GLOBAL if space else Space.GENERIC, _window_offset(emit, pointer, address.offset)


def _window_offset(emit: Builder, pointer: Operand, displacement: int) -> Operand:
    """Unless the displacement is small, it is the sum that must lie in the window, and not the pointer."""
    if 0 <= displacement < ir.MAX_DISPLACEMENT:
        return emit("offset", pointer, displacement)
    return emit.plus(emit("offset", emit("add64", pointer, emit.constant(displacement), kind=WIDE), 0), -displacement)


def access(space: Space, size_bytes: int, **others: int) -> Modifiers:
    return ir.modifiers(space=space, size=size_bytes.bit_length() - 1, **others)


def _parameter(site: Site, address: Address, size_bytes: int) -> KernelParameter | Argument | None:
    """The parameter that an address names, if it is not in memory."""
    binding = site.binding(address.base) if address.base else None
    if not isinstance(binding, KernelParameter | Argument):
        return None
    size = binding.size_bytes if isinstance(binding, KernelParameter) else 4 * len(binding.words)
    if not 0 <= address.offset <= size + -size % 4 - size_bytes:
        raise site.malformed(f"offset {address.offset} is outside {address.base}")
    if (address.offset + (binding.offset if isinstance(binding, KernelParameter) else 0)) % min(size_bytes, 4):
        raise site.malformed(f"offset {address.offset} of {address.base} is misaligned")
    return binding


@native(
    f"ld.mmio?.weak|volatile|relaxed|acquire?.{_SCOPES}?.{_SPACES}?.ca|cg|cs|lu|cv?.nc?.{_HINTS}"
    f".L2::64B|L2::128B|L2::256B?.{_SHAPE} d, [a], policy?",
    f"ldu.global?.{_SHAPE} d, [a]",
)
def load(site: Site) -> None:
    emit, address, (items, kind, size_bytes) = site.emit, _address(site, 1), _shape(site, 0)
    count, start = -(-size_bytes // 4), address.offset
    match _parameter(site, address, size_bytes):
        case KernelParameter(offset, _):
            start += offset
            words: list[Operand] = [ir.given(ParameterWord(start // 4 * 4 + 4 * index)) for index in range(count)]
            site.scatter(items, words, kind, start % 4 * 8)
            return
        case Argument(variables):
            site.scatter(items, [emit.read(word) for word in variables[start // 4 :][:count]], kind, start % 4 * 8)
            return
    space, base = _locate(site, address)
    extends = size_bytes < 4 and len(items) == 1
    how = access(
        space,
        min(size_bytes, 4 * _LARGEST_ACCESS_WORDS),
        signed=site.signed and extends,
        volatile=bool(site.choice("volatile|relaxed|acquire|cg|cv")),
        invariant=bool(site.choice("nc|const")) or site.statement.opcode == "ldu",
    )
    words = []
    for first in range(0, count, _LARGEST_ACCESS_WORDS):
        results = [Value() for _ in range(min(count, _LARGEST_ACCESS_WORDS))]
        words += emit.emit("ld", results, [base, 0, start + 4 * first & WORD_MASK], how)
    _acquire(site, words)
    if extends:
        site.write(items[0], words[0], kind)
    else:
        site.scatter(items, words, kind)


@native(
    f"st.mmio?.weak|volatile|relaxed|release?.{_SCOPES}?.global|local|{_SHARED}|param|param::func?.wb|cg|cs|wt?"
    f".{_HINTS}.{_SHAPE} [a], b, policy?"
)
def store(site: Site) -> None:
    emit, address, (items, kind, size_bytes) = site.emit, _address(site, 0), _shape(site, 1)
    words = site.words(items, kind)
    match _parameter(site, address, size_bytes):
        case KernelParameter():
            raise site.malformed("a kernel's parameter cannot be written")
        case Argument(variables):
            if size_bytes < 4:
                words = [_inserted(emit, emit.read(variables[address.offset // 4]), words[0], address, size_bytes)]
            for variable, word in zip(variables[address.offset // 4 :], words):
                emit.write(variable, word)
            return
    space, base = _locate(site, address)
    volatile = bool(site.choice("volatile|relaxed|release"))
    how = access(space, min(size_bytes, 4 * _LARGEST_ACCESS_WORDS), volatile=volatile)
    _release(site)
    for first in range(0, len(words), _LARGEST_ACCESS_WORDS):
        data = words[first : first + _LARGEST_ACCESS_WORDS]
        emit.emit("st", [], [base, 0, address.offset + 4 * first & WORD_MASK, *data], how)


def _inserted(emit: Builder, old: Operand, part: Operand, address: Address, size_bytes: int) -> Operand:
    position, mask = address.offset % 4 * 8, (1 << 8 * size_bytes) - 1
    return emit("or", emit("and", old, mask << position ^ WORD_MASK), emit("shl", emit("and", part, mask), position))


@native(
    *(f"atom.{_ATOMIC}.{operation} d, [a], b, policy?" for operation in (*_OPERATIONS, "exch.b32|b64")),
    f"atom.{_ATOMIC}.cas.b32|b64 d, [a], b, c",
    *(f"red.{_ATOMIC}.{operation} [a], b, policy?" for operation in _OPERATIONS),
)
def atomic(site: Site) -> None:
    returns = site.statement.opcode != "red"
    address, operation = _address(site, int(returns)), Atomic[site.choice("|".join(Atomic.__members__).lower()).upper()]
    data = site.words(site.operands[returns + 1 :][: 1 + (operation == Atomic.CAS)], site.type)
    space, base = _locate(site, address)
    how = access(space, site.bits // 8, atomic=operation, signed=site.signed and operation != Atomic.ADD)
    _release(site)
    results = [Value() for _ in range(site.bits // 32 * returns)]
    old: list[Operand] = [*site.emit.emit("atom", results, [base, 0, address.offset & WORD_MASK, *data], how)]
    if returns:
        _acquire(site, old)
        site.scatter(site.operands[:1], old, site.type)


def load_matrices(site: Site) -> None:
    """`native.ldm.shared.trans?.v2|v4?.b32 d, [a]`."""
    address, (items, kind, size_bytes) = _address(site, 1), _shape(site, 0)
    space, base = _locate(site, address)
    how = access(space, size_bytes, transposed="trans" in site)
    words = site.emit.emit("ldm", [Value() for _ in items], [base, 0, address.offset & WORD_MASK], how)
    site.scatter(items, [*words], kind)


def _release(site: Site) -> None:
    if site.choice("release|acq_rel"):
        site.emit.emit("fence", [], [])


def _acquire(site: Site, loaded: list[Operand]) -> None:
    """Later accesses wait for this one. Only a write from outside the block can have left the L1 stale."""
    if site.choice("acquire|acq_rel"):
        site.emit.emit("await", [], loaded[:1])
        if "cta" not in site:
            site.emit.emit("fence", [], [], ir.modifiers(acquire=1))


@native("membar.cta|gl|sys", f"fence.sc|acq_rel|acquire|release?.{_SCOPES}")
def fence(site: Site) -> None:
    site.emit.emit("fence", [], [], ir.modifiers(acquire="cta" not in site and "release" not in site))


@native(
    "membar|fence.proxy.alias",
    "prefetch|prefetchu.global|local?.L1|L2|L2::evict_last|L2::evict_normal [a]",
    "applypriority.global?.L2::evict_normal [a], size",
    "discard.global?.L2 [a], size",
    "pmevent.mask? a",
    "griddepcontrol.wait|launch_dependents",  # a kernel never starts before those that it depends on have ended
)
def hint(site: Site) -> None:
    """Nothing that a program can see."""


@native(f"cvta.to?.{_SPACES}.u64 d, a")
def convert_address(site: Site) -> None:
    emit, space, source = site.emit, _space(site), site.source(1)
    if space == "param" and site.scope.activation.after:
        space = "local"
    if space not in _APERTURES:
        site.put(emit("pointer", source, kind=WIDE))
        return
    distance = emit("sub", _APERTURES[space], site.body.context.origins[space])
    if "to" in site:
        site.put(emit.index(emit("sub", emit.low(source), distance), 0))
    else:
        site.put(emit.pointer(emit("add", emit.low(source), distance)))


@native(f"isspacep.global|const|local|{_SHARED}|param|param::entry p, a")
def in_space(site: Site) -> None:
    """Constants and parameters lie in global memory, and count as global too. Parameters count as nothing else."""
    emit, space = site.emit, _space(site)
    offset = emit("narrow", *emit.halves(site.source(1, "u64")), ir.WINDOW_HIGH)
    if space in _APERTURES:
        inside: Operand = emit.compare("lt", emit.plus(offset, -_APERTURES[space]), window.APERTURE_BYTES)
    elif space == "global":
        inside = emit.compare("ge", emit.plus(offset, -window.SHARED_BASE), 2 * window.APERTURE_BYTES)
    else:
        inside = 0
        for name, variable in site.body.context.module.variables.items():
            if variable.space == space:
                site.body.context.count(1)
                within = emit.compare("lt", emit("sub", offset, ir.given(SymbolAddress(name))), variable.size_bytes)
                inside = emit.logic(ir.FIRST | ir.SECOND, inside, within)
    site.put(inside, "pred")


@native("alloca.u32|u64 d, size, alignment?")
def allocate(site: Site) -> None:
    emit = site.emit
    alignment = site.source(2, "u32") if len(site.operands) == 3 else 8
    if not isinstance(alignment, int) or alignment.bit_count() != 1:
        raise site.malformed("the alignment must be a power of two")
    start = emit("and", emit.plus(emit("read", ir.STACK), alignment - 1), -alignment & WORD_MASK)
    emit.emit(
        "write", [], [ir.STACK, emit("and", emit.plus(emit("add", start, site.source(1, "u32")), 15), -16 & WORD_MASK)]
    )
    site.put(emit("add", start, site.body.context.origins["local"]), "u32")


@native("stacksave.u32|u64 d")
def save_stack(site: Site) -> None:
    site.put(site.emit("read", ir.STACK), "u32")


@native("stackrestore.u32|u64 a")
def restore_stack(site: Site) -> None:
    site.emit.emit("write", [], [ir.STACK, site.source(0, "u32")])

"""Loads, stores, atomics and asynchronous copies."""

from tests.instructions import tables as T
from tests.instructions.forms import BOOLEAN, Form, Forms, registers
from tests.instructions.tables import B16, B32, B64, BITS, F16, F32, F64, PRED, Table, Type

CONSTANTS = "__constant__ __align__(16) uint32_t constants[64] = {{{}}};\n".format(
    ", ".join(f"{0x9E3779B1 * (k + 1) % 2**32:#x}" for k in range(64))
)
# Where a thread's 32-byte slot is. A generic address points to another space from thread to thread.
PLACES = {
    "global": "uint64_t *in_global = (uint64_t *)scratch + 4 * row;",
    "shared": "__shared__ __align__(16) uint64_t tile[4 * BLOCK];\nuint64_t *in_shared = tile + 4 * threadIdx.x;",
    "local": "__align__(16) uint64_t in_local[4];",
}
FILL = "slot[0] = i0, slot[1] = i1, slot[2] = i2, slot[3] = i3;"
READ_BACK = "o0 = slot[0], o1 = slot[1], o2 = slot[2], o3 = slot[3];"


def slot(space: str, size: int) -> str:
    """Setup that fills the thread's slot and points `p` at an aligned offset that the compiler cannot know."""
    if space == "const":
        return f"const char *p = (const char *)constants + ((i4 + 32 * i5) % 256 & ~{size - 1}u);"
    if space == "global.nc":  # must not have been written by the kernel, so this is the table's first column
        return f"const char *p = in + ((8 * row + i4 % 8) & ~{size - 1}u);"
    places = "\n".join(PLACES.values()) if space == "generic" else PLACES[space]
    choice = "i5 % 3 == 0 ? in_global : i5 % 3 == 1 ? in_shared : in_local" if space == "generic" else f"in_{space}"
    return f"{places}\nuint64_t *slot = {choice};\n{FILL}\nconst char *p = (char *)slot + (i4 & ~{size - 1}u);"


def address(space: str, name: str = "a", pointer: str = "$p") -> str:
    """PTX that puts into the register `name` the address, in `space`, of what a generic pointer points to."""
    if space == "generic":
        return f".reg .u64 {name}; mov.u64 {name}, {pointer};"
    if space == "shared":  # 32 bits wide, as nvcc makes them
        return f".reg .u64 wide; .reg .u32 {name}; cvta.to.shared.u64 wide, {pointer}; cvt.u32.u64 {name}, wide;"
    return f".reg .u64 {name}; cvta.to.{space.split('.')[0]}.u64 {name}, {pointer};"


def mnemonic(*parts: str) -> str:
    return ".".join(part for part in parts if part not in ("", "generic"))


def shape(kind: str) -> tuple[int, int]:
    """The number of elements of a type such as `v2.u16`, and their width."""
    return int(kind[1]) if kind[0] == "v" else 1, int(kind.split(".")[-1][1:])


def vector(kind: str, first: int, count: int) -> str:
    return registers(kind, first, 1) if count == 1 else f"{{{registers(kind, first, count)}}}"


def load(space: str, kind: str, before: str = "", after: str = "", into: Type | None = None) -> Form:
    (count, w), name = shape(kind), mnemonic("ld", before, space, after, kind)
    ptx = f"{address(space)} {name} {vector('o', 0, count)}, [a];"
    results = (into or BITS[max(w, 32)],) * count
    return Form(name + (f"/into.{into.name}" if into else ""), T.SLOTS, results, ptx, slot(space, count * w // 8))


def store(space: str, kind: str, before: str = "", after: str = "") -> Form:
    (count, w), name = shape(kind), mnemonic("st", before, space, after, kind)
    ptx = f"{address(space)} {name} [a], {vector('i', 6, count)};"
    return Form(name, T.stores(BITS[w], count), (B64,) * 4, ptx, slot(space, count * w // 8), finish=READ_BACK)


def atomic(name: str, space: str, operation: str, table: Table, contended: bool = False, before: str = "") -> Form:
    """The results are the value stored and, for atom, the value returned."""
    t, name = table.columns[0], mnemonic(name, before, space, operation)
    homes = {"global": "(Cell *)scratch + blockIdx.x * BLOCK", "shared": "tile"}
    homes["generic"] = f"row % 3 ? {homes['global']} : tile"
    setup = "using Cell = decltype(o0);\n" + "__shared__ Cell tile[BLOCK];\n" * (space != "global")
    setup += f"Cell *cells = {homes[space]};\ncells[threadIdx.x] = i0;\n__syncthreads();\n"
    setup += f"const Cell *p = cells + {'i2' if contended else 'threadIdx.x'};"
    returns = name.startswith("atom")
    ptx = f"{address(space)} {name} {'$o1, ' * returns}[a], $i1{', $i2' * operation.startswith('cas')};"
    results = (t, BITS[8 * t.size]) if returns else (t,)
    return Form(
        name + "/contended" * contended, table, results, ptx, setup, finish="__syncthreads();\no0 = cells[threadIdx.x];"
    )


def async_copy(cache: str, size: int, variant: str = "") -> Form:
    """From the thread's global slot to its shared one, which holds the complement beforehand."""
    name = f"cp.async.{cache}.shared.global"
    setup = f"{slot('global', size)}\n{PLACES['shared']}\nslot = in_shared;\n{FILL.replace('= i', '= ~i')}\n"
    setup += f"const char *q = (char *)slot + (~i4 & 31 & ~{size - 1}u);\n__syncthreads();"
    table, last, wait = T.SLOTS, "", "cp.async.wait_all;"
    if variant == "zfill":
        setup += f"\nconst uint32_t m = (i4 + i5) % {size + 1};"
        last, wait = ", $m", "cp.async.commit_group; cp.async.wait_group 0;"
    if variant == "ignore":
        table, last = T.with_predicate(T.SLOTS), ", $i6"
    ptx = f"{address('global')} {address('shared', 'to', '$q')} {name} [to], [a], {size}{last}; {wait}"
    return Form(mnemonic(f"{name}/{size}", variant), table, (B64,) * 4, ptx, setup, finish=READ_BACK)


def memory() -> Forms:
    for space in ("global", "shared", "local", "const", "generic"):
        yield from (load(space, kind) for kind in ["u8", "s8", "u16", "s16", "u32", "u64", "v4.s8", "v2.u32", "v4.u32"])
    for space in ("global", "shared", "local", "generic"):
        yield from (store(space, kind) for kind in ["u8", "u16", "u32", "u64", "v2.u16", "v2.u32", "v4.u32"])
    for space in ("global", "shared"):
        yield from (load(space, "v4.u16"), load(space, "v2.f64"), store(space, "v4.u8"), store(space, "v2.u64"))
    yield from (load("global", kind, into=to) for kind, to in (("s8", B16), ("s16", B64), ("s32", B64), ("u32", B64)))
    yield from (load("global.nc", "s8"), load("global.nc", "v4.f32"), load("global", "u32", after="cg"))
    yield from (
        load("shared", "u32", "volatile"),
        load("global", "u32", "acquire.gpu"),
        store("global", "u32", "release.gpu"),
    )

    anywhere = slot("generic", 4) + "\nif (i5 >= 9) p = (const char *)constants + (i4 & ~3u);"
    yield Form("ld.u32/any.space", T.SLOTS, (B32,), "ld.u32 $o0, [$p];", anywhere)
    for space in ("global", "shared", "local", "const"):
        # The manual does not say whether a const address is also global, so only .const is asked about those.
        pointers = anywhere if space == "const" else slot("generic", 4)
        yield Form(f"isspacep.{space}", T.SLOTS, (PRED,), f"isspacep.{space} $o0, $p;", pointers)
        ptx = f".reg .u64 a; cvta.to.{space}.u64 a, $p; xor.b64 a, a, 4; cvta.{space}.u64 a, a; ld.u32 $o0, [a];"
        yield Form(f"cvta.{space}.u64", T.SLOTS, (B32,), ptx, slot(space, 4))

    for cache, size in (("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16)):
        yield from (async_copy(cache, size), async_copy(cache, size, "zfill"))
    yield async_copy("cg", 16, "ignore")

    reductions = {f"{x}.b{w}": T.int2(w) for x in BOOLEAN for w in (32, 64)}
    reductions |= {f"{x}.{sign}{w}": T.int2(w) for x in ("min", "max") for sign in "us" for w in (32, 64)}
    reductions |= {"add.u32": T.int2(32), "add.u64": T.int2(64), "inc.u32": T.int2(32), "dec.u32": T.int2(32)}
    reductions |= {"add.f32": T.sums(F32), "add.f64": T.sums(F64)}
    reductions |= {"add.noftz.f16": T.sums(F16), "add.noftz.f16x2": T.paired(T.sums(F16))}
    exchanges = {f"exch.b{w}": T.int2(w) for w in (32, 64)} | {f"cas.b{w}": T.swaps(w) for w in (16, 32, 64)}
    for space in ("global", "shared"):
        yield from (atomic("atom", space, x, table) for x, table in (reductions | exchanges).items())
        yield from (atomic("red", space, x, table) for x, table in reductions.items())
        for x in ("add.u32", "add.u64", "max.s32"):  # the order of the threads does not matter to these
            yield atomic("red", space, x, T.contended(int(x[-2:])), contended=True)
    yield atomic("atom", "generic", "add.u32", T.int2(32))
    yield atomic("atom", "generic", "cas.b64", T.swaps(64), before="acq_rel.gpu")

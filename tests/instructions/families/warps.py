"""What the threads of a warp or a block do together."""

from dataclasses import replace

from tests.instructions import tables as T
from tests.instructions.forms import Form, Forms, op
from tests.instructions.tables import B32, PRED, Table, Type


def memberships(name: str, table: Table, results: tuple[Type, ...], operands: str) -> Forms:
    """An instruction run by the whole warp, by the members only, and by members and the rest as two groups."""
    mask, ptx = f"i{len(table.columns) - 1}", f"{name.split('/')[0]} {operands}"
    member = f"{mask} >> threadIdx.x % 32 & 1"
    yield Form(f"{name}/full", table, results, f"{ptx}, 0xffffffff;")
    yield Form(f"{name}/partial", table, results, f"{ptx}, ${mask};", guard=member)
    yield Form(f"{name}/split", table, results, f"{ptx}, $m;", setup=f"const uint32_t m = {member} ? {mask} : ~{mask};")


def warp() -> Forms:
    for mode in ("up", "down", "bfly", "idx"):
        name = f"shfl.sync.{mode}.b32"
        full, partial, split = memberships(name, T.SHUFFLES, (B32, PRED), "$o0|$o1, $i0, $i1, $i2")
        outsider = f'reads_outsider("{mode}", lane, i[1], i[2], %s)'
        yield full
        yield replace(partial, unspecified="i[3] >> lane & 1 && " + outsider % "i[3]")
        yield replace(split, unspecified=outsider % "i[3] >> lane & 1 ? i[3] : ~i[3]")
        yield op(f"{name}/width8", T.SHUFFLES, operands=f"$i0, 3, {0x1800 if mode == 'up' else 0x181F:#x}, 0xffffffff")
    for name, result in (("all.pred", PRED), ("any.pred", PRED), ("uni.pred", PRED), ("ballot.b32", B32)):
        yield from memberships(f"vote.sync.{name}", T.VOTES, (result,), "$o0, $i0")
    yield op("vote.sync.ballot.b32/!p", T.VOTES, B32, "!$i0, 0xffffffff")
    for w in (32, 64):
        yield from memberships(f"match.any.sync.b{w}", T.warp_values(w), (B32,), "$o0, $i0")
        yield from memberships(f"match.all.sync.b{w}", T.warp_values(w), (B32, PRED), "$o0|$o1, $i0")
    for name in ("add.s32", "min.s32", "min.u32", "max.s32", "max.u32", "and.b32", "or.b32", "xor.b32"):
        full, partial, split = memberships(f"redux.sync.{name}", T.warp_values(32), (B32,), "$o0, $i0")
        yield from (full, partial, split) if name == "add.s32" else (full, partial)

    member = "i1 >> threadIdx.x % 32 & 1"
    leave = f"if (!({member})) return;"
    yield Form("activemask.b32/full", T.VOTES, (B32,), "activemask.b32 $o0;")
    yield Form("activemask.b32/partial", T.VOTES, (B32,), "bar.warp.sync $i1; activemask.b32 $o0;", guard=member)
    yield Form("activemask.b32/exited", T.VOTES, (B32,), "bar.warp.sync $i1; activemask.b32 $o0;", setup=leave)
    yield replace(op("vote.sync.ballot.b32/exited", T.VOTES, B32, "$i0, 0xffffffff"), setup=leave)
    for name, result in (("popc.u32", B32), ("and.pred", PRED), ("or.pred", PRED)):
        yield op(f"bar.red.{name}", T.BLOCK_VOTES, result, "0, $i0")
    yield op("bar.red.popc.u32/!p", T.BLOCK_VOTES, B32, "1, 128, !$i0")

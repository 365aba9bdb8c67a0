"""The barrier of a cooperative grid, as the device runtime offers it. Numba calls these; C++ has its own, inline.

A handle is the address of the launch's workspace. Its second word counts the blocks that have arrived: the first block
adds what makes one round of arrivals sum to 2^31, so the top bit flips as the last one arrives.
"""

from baikal.ptx.library.forms import provided

_GRID_SCOPE = 1


def _combined(opcode: str, result: str, special: str) -> str:
    """Folds the three dimensions of a special register."""
    steps = (f"mov.u32 part, %{special}.{axis}; {opcode} {result}, {result}, part;" for axis in "yz")
    return f"mov.u32 {result}, %{special}.x; {' '.join(steps)}"


@provided("cudaCGGetIntrinsicHandle", ".u64 handle", ".u32 scope")
def grid_handle() -> str:
    return f"""
        .reg .b32 low, high;
        .reg .pred p;
        mov.u32 high, %envreg1;
        mov.u32 low, %envreg2;
        mov.b64 handle, {{low, high}};
        setp.ne.u32 p, scope, {_GRID_SCOPE};
        @p mov.u64 handle, 0;
    """


@provided("cudaCGSynchronize", ".u32 status", ".u64 handle, .u32 flags")
def grid_barrier() -> str:
    """Outside a cooperative launch it traps, as `grid_group::sync` does."""
    return f"""
        .reg .b32 part, thread, block, step, before, now;
        .reg .pred p;
        setp.eq.u64 p, handle, 0;
        @p trap;
        barrier.sync 0;
        {_combined("or.b32", "thread", "tid")}
        setp.ne.u32 p, thread, 0;
        @p bra passed;
        {_combined("or.b32", "block", "ctaid")}
        {_combined("mul.lo.u32", "step", "nctaid")}
        sub.u32 step, 0x80000001, step;
        setp.eq.u32 p, block, 0;
        selp.u32 step, step, 1, p;
        atom.release.gpu.global.add.u32 before, [handle+4], step;
    wait:
        ld.acquire.gpu.global.u32 now, [handle+4];
        xor.b32 now, now, before;
        setp.ge.s32 p, now, 0;
        @p bra wait;
    passed:
        barrier.sync 0;
        mov.u32 status, 0;
    """

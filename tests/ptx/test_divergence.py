"""Threads part, meet again early, and let each other run."""

import random

import pytest

from tests.ptx.running import instructions, opcodes, run

ALL = 0xFFFFFFFF
ODD = "and.b32 r0, tid, 1; setp.ne.u32 p0, r0, 0;"
WORK = "mad.lo.u32 r1, r1, r1, tid;" * 8 + "st.shared.u32 [cell], r1;"
CELL = ".shared .u32 cell;"
COUNT, AGAIN = "mul.lo.u32 r2, tid, 5; top:", "sub.u32 r2, r2, 1; setp.gt.s32 p1, r2, 0; @p1 bra top;"
LOOK = ".func none() { } .func (.reg .b32 y) look() { call none; ld.volatile.shared.u32 y, [cell]; }"
SHUFFLE = "shfl.sync.bfly.b32 result, tid, 1, 31, -1;"


@pytest.mark.parametrize(
    "apart",
    [
        f"@p0 bra far; {WORK} bra meet; far: {WORK} {WORK} meet:",
        f"bra begin; meet: bra end; begin: @p0 bra meet; {WORK} bra meet; end:",
        f"{COUNT} {WORK} {AGAIN}",
        "cvt.rn.f32.u32 r2, r0; div.rn.f32 r1, r2, r2; st.shared.u32 [cell], r1;",
        "st.shared.u32 [cell], 0; atom.shared.add.f32 r1, [cell], 0f3f800000;",
        f"{COUNT} ld.volatile.shared.u32 r1, [cell]; setp.eq.u32 p2, r1, 7; @p2 bra on; {WORK} on: {AGAIN}",
        f"{COUNT} call (r1), look; atom.shared.add.u32 r1, [cell], r1; st.shared.u32 [cell], r1; {AGAIN}",
        "mov.b64 d0, 0; cvt.rn.f64.u32 d1, tid; top: ld.volatile.shared.u32 r1, [cell];"
        " add.rn.f64 d0, d0, 0d3fd0000000000000; setp.lt.f64 p1, d0, d1; @p1 bra top;",
    ],
    ids=["if", "out of order", "long loop", "library call", "library loop", "volatile", "atomics", "f64 counter"],
)
def test_threads_meet_again(apart):
    assert run(f"{ODD} {apart} activemask.b32 result;", CELL + LOOK) == [ALL] * 32


def test_threads_meet_before_each_round_of_a_loop():
    body = f"""{ODD} mov.u32 r2, 0; mov.u32 result, -1;
        top: activemask.b32 r3; and.b32 result, result, r3; add.u32 r2, r2, 1; setp.eq.u32 p1, r2, 40; @p1 bra end;
        @p0 bra top; {WORK} bra top; end:"""
    assert run(body, CELL) == [ALL] * 32


def test_a_guard_does_not_hide_divergence_from_activemask():
    assert run(f"{ODD} @!p0 bra end; activemask.b32 result; end:") == [0, 0xAAAAAAAA] * 16


@pytest.mark.parametrize(
    "look",
    [
        "ld.volatile.shared.u32 r1, [cell];",
        "atom.shared.or.b32 r1, [cell], 0;",
        "membar.cta; ld.shared.u32 r1, [cell];",
        "atom.shared.add.f32 r1, [cell], 0f00000000;",
        "call (r1), look;",
        "ld.volatile.shared.u32 r1, [cell]; st.local.u32 [own], r1; mul.lo.u32 r2, tid, r9;"
        " mov.u32 r3, own; add.u32 r3, r3, r2; ld.local.u32 r1, [r3];",
        "ld.volatile.shared.u32 r2, [cell]; mov.u32 r1, -1; setp.ne.u32 p1, r2, tid; @p1 bra no; mov.u32 r1, tid; no:",
        "ld.volatile.shared.u32 r2, [cell]; mov.u32 r1, -1; up: add.u32 r1, r1, 1; setp.lt.u32 p1, r1, r2; @p1 bra up;",
        "ld.volatile.shared.u32 r2, [cell]; setp.ne.u32 p1, r2, tid; @p1 bra wait; mov.u32 r1, %laneid;",
        "mov.u32 r1, r2; membar.cta; ld.shared.u32 r2, [cell];",
    ],
)
def test_a_thread_that_waits_lets_the_others_run(look):
    body = f""".local .u32 own[2]; st.shared.u32 [cell], 0; mov.u32 r9, %ctaid.x; mov.u32 r2, -1; bar.warp.sync -1;
        wait: {look} setp.ne.u32 p0, r1, tid; @p0 bra wait;
        add.u32 result, r1, 1; st.volatile.shared.u32 [cell], result;"""
    assert run(body, CELL + LOOK) == [*range(1, 33)]


@pytest.mark.parametrize(
    "start",
    [
        "",
        f"{ODD} @p0 bra meet; {WORK} meet:",
        f"{ODD} @p0 exit;",
        f"shr.u32 r0, tid, 5; setp.ne.u32 p0, r0, 0; @p0 bra end; {WORK}",
        f"setp.ne.u32 p0, %ctaid.x, 0; @p0 bra end; {WORK}",
    ],
)
def test_a_shuffle_is_one_instruction_where_the_warp_is_known_to_be_whole(start):
    found = opcodes(f"{start} {SHUFFLE} bar.warp.sync -1; end:", CELL, block=64)
    assert (found.count("shfl"), found.count("sync")) == (1, 0)


def test_shuffles_meet_across_a_branch_and_a_call():
    other = ".func none() { } .func (.reg .b32 y) other(.reg .b32 x) { call none; shfl.sync.bfly.b32 y, x, 1, 31, -1; }"
    body = f"{ODD} add.u32 r1, tid, 100; @p0 call (result), other, (r1); @!p0 {SHUFFLE}"
    assert run(body, other) == [(tid ^ 1) + 100 * (1 - tid % 2) for tid in range(32)]


def test_a_shuffle_meets_a_later_one():
    body = f"{ODD} @p0 {SHUFFLE} mul.lo.u32 r1, tid, 3; selp.b32 r2, 0xaaaaaaaa, -1, p0;"
    body += "shfl.sync.idx.b32 r1, r1, 1, 31, r2;"
    assert run(body + "selp.b32 result, result, r1, p0;")[:4] == [1, 0, 1, 6]


def test_the_halves_of_a_warp_vote_with_masks_of_their_own():
    body = f"""{ODD} setp.lt.u32 p1, tid, 16; selp.b32 r1, 0xff, 0xff0000, p1; and.b32 r2, tid, 8;
        setp.ne.u32 p2, r2, 0; @p2 bra end; vote.sync.ballot.b32 result, p0, r1; end:"""
    assert run(body) == [0xAA] * 8 + [0] * 8 + [0xAA0000] * 8 + [0] * 8


def test_only_a_loop_that_may_wait_yields():
    def yields(load):
        body = f"top: {load}.shared.u32 r1, [cell]; add.u32 result, result, r1; setp.lt.u32 p0, result, 9; @p0 bra top;"
        return sum(each.modifiers.get("yields", 0) for each in instructions(body, CELL))

    assert (yields("ld"), yields("ld.volatile")) == (0, 1)


def test_the_librarys_own_waiting_loop_yields():
    assert sum(each.modifiers.get("yields", 0) for each in instructions("nanosleep.u32 100;")) == 1


@pytest.mark.parametrize("seed", range(40))
def test_jumps_from_anywhere_to_anywhere(seed):
    """Such loops have many entries. Some conditions are constant, which cuts parts of them off."""
    chance, count = random.Random(seed), 8
    blocks = [(chance.choice((0, 0, 1, 2, 4)), *chance.choices(range(count), k=2)) for _ in range(count)]
    body = "mov.u32 r0, 30; mov.u32 r1, tid; mov.u32 r2, 1;" + "".join(
        f"""b{n}: mad.lo.u32 r3, r1, 5, r2; mov.u32 r1, r2; xor.b32 r2, r3, {n}; sub.u32 r0, r0, 1;
        setp.eq.u32 p0, r0, 0; @p0 bra end; and.b32 r3, r3, {bit}; setp.ne.u32 p0, r3, 0; @p0 bra b{yes}; bra b{no};"""
        for n, (bit, yes, no) in enumerate(blocks)
    )

    def follow(a):
        b, n = 1, 0
        for _ in range(30):
            mixed = (5 * a + b) % 2**32
            a, b, n = b, mixed ^ n, blocks[n][1 if mixed & blocks[n][0] else 2]
        return b

    assert run(body + "end: shfl.sync.bfly.b32 result, r2, 1, 31, -1;") == [follow(tid ^ 1) for tid in range(32)]

"""Instructions whose point is what other threads do meanwhile. The recordings mostly have each thread on its own."""

import numpy as np
import pytest

from tests.ptx.library.kernels import PREDICATE, evaluate
from tests.ptx.running import model

ROWS = np.arange(256, dtype=np.uint32)


@pytest.mark.parametrize(("kind", "dtype"), [("f32", "f4"), ("f64", "f8"), ("noftz.f16", "f2")])
@pytest.mark.parametrize("cells", [1, 5, 256])
def test_contended_sums_happen_one_after_another(kind, dtype, cells):
    random = np.random.default_rng(1)
    addends, chosen = random.uniform(1, 2, 256).astype(dtype), random.integers(0, cells, 256)
    totals = model().allocate(np.zeros(cells + 1, dtype))  # a 16-bit atomic works on the whole word
    pointers = (totals.address + chosen * addends.itemsize).astype(np.uint64)
    (before,) = evaluate(f"atom.add.{kind} $o0, [$i0], $i1;", [pointers, addends], [dtype]).results
    for cell, total in enumerate(totals.read()[:cells]):
        order = np.argsort(before[chosen == cell])
        after = (before + addends)[chosen == cell][order]
        assert [*before[chosen == cell][order], total] == [0, *after]


def test_barrier_reductions_in_a_loop_count_only_live_threads():
    body = """
        .reg .b32 turn, count, t; .reg .pred p;
        setp.ge.u32 p, %tid.x, 70; @p bra done;
        mov.u32 turn, 0;
    again:
        setp.lt.u32 p, %tid.x, turn;
        bar.red.popc.u32 count, 0, p;
        mad.lo.u32 $o0, $o0, 128, count;
        add.u32 turn, turn, 25; setp.lt.u32 p, turn, 100; @p bra again;
        setp.lt.u32 p, %tid.x, 70; bar.red.and.pred $o1, 0, p;
    done:
    """
    counts, everyone = evaluate(body, [ROWS], [np.uint32, PREDICATE]).results
    live = ROWS % 128 < 70
    assert (counts == live * ((25 * 128 + 50) * 128 + 70)).all()
    assert (everyone == live).all()


def test_two_groups_reduce_at_their_own_barriers():
    body = """
        .reg .b32 barrier; .reg .pred p;
        shr.u32 barrier, %tid.x, 6; setp.lt.u32 p, %tid.x, 74;
        barrier.red.popc.u32 $o0, barrier, 64, p;
    """
    assert (evaluate(body, [ROWS], [np.uint32]).results[0] == np.where(ROWS % 128 < 64, 64, 10)).all()


@pytest.mark.parametrize(
    "wait", ["test_wait.shared.b64 p, [barrier], state", "test_wait.parity.b64 p, [barrier], parity"]
)
def test_an_mbarrier_orders_phases_while_threads_drop_out(wait):
    """Each turn every remaining thread adds one, and reads the sum after the barrier; then a quarter of them leave."""
    body = f"""
        .shared .align 8 .b64 barrier; .shared .align 4 .b32 sums[4];
        .reg .b64 state; .reg .b32 turn, parity, at, sum, last; .reg .pred p, leaves;
        mov.u32 at, sums;
        setp.eq.u32 p, %tid.x, 0;
        @p mbarrier.init.shared.b64 [barrier], 128;
        @p st.shared.v2.u32 [at], {{0, 0}}; @p st.shared.v2.u32 [at+8], {{0, 0}};
        bar.sync 0;
        mov.u32 turn, 0; and.b32 last, %tid.x, 3;
    again:
        red.shared.add.u32 [at], 1;
        setp.eq.u32 leaves, turn, last;
        @leaves mbarrier.arrive_drop.shared.b64 _, [barrier];
        @leaves bra done;
        mbarrier.arrive.shared.b64 state, [barrier];
        and.b32 parity, turn, 1;
    wait:
        mbarrier.{wait}; @!p bra wait;
        ld.shared.u32 sum, [at]; mad.lo.u32 $o0, $o0, 256, sum;
        add.u32 at, at, 4; add.u32 turn, turn, 1; bra again;
    done:
    """
    expected = np.array([0, 0x80, 0x8060, 0x806040])[ROWS % 4]
    assert (evaluate(body, [ROWS], [np.uint32]).results[0] == expected).all()


def test_matches_and_reductions_meet_across_branches():
    body = """
        .reg .b32 odd; .reg .pred p;
        and.b32 odd, row, 1; setp.ne.u32 p, odd, 0; @p bra other;
        match.any.sync.b32 $o0, $i0, -1; redux.sync.add.u32 $o1, $i0, -1; bra done;
    other:
        .reg .b32 peers, sum;
        match.any.sync.b32 peers, $i0, -1; redux.sync.add.u32 sum, $i0, -1; not.b32 $o0, peers; not.b32 $o1, sum;
    done:
    """
    keys = np.random.default_rng(1).integers(0, 5, (8, 32), np.uint32)
    peers, sums = (x ^ -(ROWS % 2) for x in evaluate(body, [keys.ravel()], [np.uint32] * 2).results)
    assert (peers == ((keys[:, :, None] == keys[:, None, :]) << np.arange(32)).sum(2).ravel()).all()
    assert (sums == np.repeat(keys.sum(1), 32)).all()


def test_nanosleep_lasts_as_long_as_asked():
    body = ".reg .b32 t; mov.u32 t, %globaltimer_lo; nanosleep.u32 $i0; sub.u32 $o0, %globaltimer_lo, t;"
    for duration in 1000, 50_000:
        (slept,) = evaluate(body, [np.full(32, duration, np.uint32)], [np.uint32]).results
        assert ((duration <= slept) & (slept <= 2 * duration)).all()

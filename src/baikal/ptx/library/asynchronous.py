"""`cp.async`, which copies at once and so leaves nothing to wait for; its cache policies; and `mbarrier`.

An mbarrier holds its pending count in the low word, and its expected count in the high one below the phase, which is
the top bit. The state that an arrival returns is the object as it was before.
"""

from baikal.ptx.library.forms import Use, form, when

_SHARED = "shared|shared::cta"
_HINTS = "L2::cache_hint?.L2::64B|L2::128B|L2::256B?"
_PRIORITIES = "L2::evict_last|L2::evict_normal|L2::evict_first|L2::evict_unchanged.L2::evict_first|L2::evict_unchanged?"
_PHASE = 1 << 63


@form(f"cp.async.ca|cg.{_SHARED}.global.{_HINTS} [d], [a], size, source?, policy?")
def copy(use: Use) -> str | None:
    size = use.literal(2) or 0
    if size not in ((16,) if "cg" in use else (4, 8, 16)):
        return None
    words = [f"w{index}" for index in range(size // 4)]
    shape, data = when(size > 4, f".v{len(words)}") + ".b32", f"{{{', '.join(words)}}}"
    load = f"ld.global{shape} {data}, $1;"
    if len(use.statement.operands) > 3 + ("L2::cache_hint" in use):
        zeros = "".join(f"mov.b32 {word}, 0;" for word in words)
        if 3 in use.predicates:
            load = f"{zeros} not.pred wanted, $3; @wanted {load}"
        else:
            load = f"{zeros} setp.ne.u32 wanted, $3, 0; @wanted {load}"
            for index, word in enumerate(words):
                load += f"""
                    mad.lo.s32 kept, $3, 8, {-32 * index};
                    max.s32 kept, kept, 0;
                    shl.b32 kept, -1, kept;
                    native.and.invert {word}, {word}, kept;
                """
    return f".reg .b32 w<4>, kept; .reg .pred wanted; {load} st.shared{shape} $0, {data};"


@form("cp.async.commit_group|wait_all", "cp.async.wait_group N", f"mbarrier.inval.{_SHARED}?.b64 [a]")
def nothing_to_do(use: Use) -> str:
    return ""


@form(
    f"createpolicy.fractional.{_PRIORITIES}.b64 policy, fraction?",
    f"createpolicy.range.global?.{_PRIORITIES}.b64 policy, [a], primary, total",
    "createpolicy.cvt.L2.b64 policy, property",
)
def create_policy(use: Use) -> str:
    """A policy is a hint to a cache that Baikal does not have."""
    return "mov.b64 $0, 0;"


def _space(use: Use) -> str:
    return when(use.choice(_SHARED), ".shared")


@form(f"mbarrier.init.{_SHARED}?.b64 [a], count")
def initialise(use: Use) -> str:
    return f".reg .b64 state; mov.b64 state, {{$1, $1}}; st.volatile{_space(use)}.b64 $0, state;"


@form(f"mbarrier.arrive|arrive_drop.noComplete?.release?.cta?.{_SHARED}?.b64 state, [a], count?")
def arrive(use: Use) -> str:
    """The last to arrive starts the next phase. Nobody may arrive in that before seeing it begin."""
    drop = "arrive_drop" in use
    return f"""
        .reg .b32 count, pending, expected;
        .reg .b64 change, state;
        .reg .pred last;
        mov.u32 count, {"$2" if len(use.statement.operands) == 3 else 1};
        mov.b64 change, {{count, {"count" if drop else 0}}};
        neg.s64 change, change;
        atom.acq_rel.cta{_space(use)}.add.u64 state, $1, change;
        mov.b64 {{pending, expected}}, state;
        setp.eq.u32 last, pending, count;
        and.b32 expected, expected, 0x7fffffff;
        {when(drop, "sub.u32 expected, expected, count;")}
        mov.b64 change, {{expected, {_PHASE >> 32}}};
        @last red.release.cta{_space(use)}.add.u64 $1, change;
        mov.b64 $0, state;
    """


@form(f"cp.async.mbarrier.arrive.noinc?.{_SHARED}?.b64 [a]")
def arrive_after_copies(use: Use) -> str:
    """Without `.noinc` the arrival comes with an increment, which cancels it."""
    return when("noinc" in use, f".reg .b64 state; mbarrier.arrive{_space(use)}.b64 state, $0;")


@form(f"mbarrier.test_wait.parity?.acquire?.cta?.{_SHARED}?.b64 p, [a], state")
def test_phase(use: Use) -> str:
    return f"""
        .reg .b32 awaited, current;
        .reg .b64 state;
        {"shl.b32 awaited, $2, 31;" if "parity" in use else "mov.b64 {_, awaited}, $2;"}
        ld.acquire.cta{_space(use)}.b64 state, $1;
        mov.b64 {{_, current}}, state;
        xor.b32 current, current, awaited;
        setp.lt.s32 $0, current, 0;
    """


@form("mbarrier.pending_count.b64 count, state")
def pending_count(use: Use) -> str:
    return "cvt.u32.u64 $0, $1;"

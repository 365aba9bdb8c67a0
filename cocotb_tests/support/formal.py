"""Proofs by SymbiYosys.

Wrap the block in a component that holds Amaranth's `Assume` and `Assert`, each `Assert` with a message. The wrapper's
inputs, its reset and the contents of RAMs that were never written are the solver's to choose.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from amaranth import Assert, Assume, Mux, Signal, Value
from amaranth.lib import wiring

from baikal.hdl import emit
from baikal.toolchain import yosys

_SCRIPT = """\
[options]
mode {mode}
depth {depth}
aigsmt z3

[engines]
{engine}

[script]
read_rtlil design.il
{cuts}
prep -flatten -top top

[files]
design.il
"""
_CHECK = re.compile(r'^ *cell \$check .*\n(?: *parameter .*\n)*? *parameter \\FORMAT "([^"\\]+)', re.MULTILINE)


class Counterexample(AssertionError):
    """An assertion can fail. The message holds its message and the path of a waveform."""


def prove(component, *, depth=None, induction=None, arbitrary=()):
    """Proves that no assertion ever fails, or with `depth`, that none does in so many cycles from reset.

    The unbounded proof is by property-directed reachability, so it needs no hand-written invariants. To show that a
    proof is not vacuous, break the block or tighten a bound, and expect `Counterexample`. Where that method
    does not finish, assert the invariants too, and give the number of steps of an `induction`.

    The RAMs named in `arbitrary` may read as anything, which makes the proof both stronger and smaller.
    """
    __tracebackhide__ = True
    # SymbiYosys names a failed assertion by its place in the source, so its message goes there.
    design, checks = _CHECK.subn(r'attribute \\src "\1"\n\g<0>', emit.to_rtlil(component))
    assert checks, "the design has no assertion with a message"
    engine = {"mode": "bmc", "engine": "abc bmc3"} if depth else {"mode": "prove", "engine": "abc pdr"}
    # In its incremental mode, z3 takes some 60 times as long over the tracker.
    engine |= {"engine": "smtbmc --unroll --nomem --nopresat z3 -- --noincr"} if induction else {}
    cuts = "\n".join(["proc", "memory_collect", *(f"cutpoint c:{ram}" for ram in arbitrary)] if arbitrary else [])
    scripts, tools = Path(sys.executable).parent, yosys.executable().parent
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "design.il").write_text(design)
        (folder / "proof.sby").write_text(_SCRIPT.format(depth=depth or induction or 1, cuts=cuts, **engine))
        path = os.pathsep.join([str(scripts), str(tools), os.environ["PATH"]])
        result = subprocess.run(
            [scripts / "yowasp-sby", "--yosys", "yosys", "--abc", "yosys-abc", "--smtbmc", "yosys-smtbmc", "proof.sby"],
            cwd=folder,
            env={**os.environ, "PATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if "DONE (FAIL" in result.stdout:
            failed = re.findall(r"summary: +failed assertion .*? at (.*)", result.stdout)
            with tempfile.NamedTemporaryFile(prefix="baikal-counterexample-", suffix=".vcd", delete=False) as waves:
                waves.write((folder / "proof" / "engine_0" / "trace.vcd").read_bytes())
            raise Counterexample(f"{'; '.join(failed)}; see {waves.name}")
    if "DONE (PASS" not in result.stdout:
        raise RuntimeError(f"SymbiYosys did not finish:\n{result.stdout}{result.stderr}")


def expose(m, wrapper, block):
    """Joins a block to a wrapper of the same signature, which leaves all its inputs to the solver."""
    wiring.connect(m, wiring.flipped(wrapper), block)


def inner(m):
    """The signals that a block's module drives, as attributes: an induction needs invariants of them."""
    return SimpleNamespace(**{signal.name: signal for signal in m._driving})


def changed(m, value):
    """Whether `value` differs from that of the last cycle. In the first it does not."""
    before, known = Signal(len(value), name="before"), Signal()
    m.d.sync += [before.eq(value), known.eq(1)]
    return known & (before != value)


def count(m, name, up, down, *, most):
    """How often `up` has held in earlier cycles, less how often `down` has. It asserts that this is at most `most`."""
    total = Signal(range(most + 2), name=name.replace(" ", "_"))
    m.d.sync += total.eq(total + up - down)
    m.d.comb += Assert(total <= most, f"too many {name}")
    return total


def assert_within(m, name, waiting, cycles, *, paused=0):
    """`waiting` never holds for more than `cycles` cycles in a row, not counting those in which `paused` does."""
    waited = Signal(range(cycles + 2), name="waited")
    m.d.sync += waited.eq(Mux(waiting, waited + (paused == 0), 0))
    m.d.comb += Assert(waited <= cycles, f"{name} is late")


def assert_held(m, name, valid, ready, payload):
    """The rule of streams and of AXI: once raised, `valid` and the payload hold until they are taken."""
    m.d.comb += Assert(_held(m, name, valid, ready, payload), f"{name} changed before it was taken")


def assume_held(m, name, valid, ready, payload):
    m.d.comb += Assume(_held(m, name, valid, ready, payload))


def _held(m, name, valid, ready, payload):
    payload, name = Value.cast(payload), re.sub(r"\W", "_", name)
    refused, offered = Signal(name=f"{name}_refused"), Signal(len(payload), name=f"{name}_offered")
    m.d.sync += [refused.eq(valid & ~ready), offered.eq(payload)]
    return ~refused | valid & (payload == offered)

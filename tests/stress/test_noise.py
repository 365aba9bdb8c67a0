"""Whatever bytes the device is given as code or as commands, it stops, says why, and then computes correctly.

A seed also picks the RTL's memory and its power-up state. `pytest -s` prints how the trials ended.
"""

import contextlib
import random
from collections import Counter

import pytest

from baikal.arch import commands
from baikal.arch import registers as reg
from baikal.arch.commands import BadCommandError, DmaCommand, Flag, HostCall, Launch, List, Wait
from baikal.arch.config import PRESETS
from baikal.arch.encoding import Instruction
from baikal.arch.faults import Cause
from baikal.arch.isa import Op
from baikal.sim import model, rtl
from tests.sim.model.host import LISTS, MEMORY_BYTES
from tests.stress import noise
from tests.stress.bench import NOISE, WATCHDOG_CYCLES, Bench

TRIALS = 10
SLACK_CYCLES = 50_000
"""The model looks at the watchdog only between its turns."""

on_both = pytest.mark.parametrize("device", ["model", "rtl"])
seeds = pytest.mark.parametrize("draw", [0, *(pytest.param(draw, marks=pytest.mark.full) for draw in range(1, 25))])


@pytest.fixture
def seed(draw, pytestconfig):
    return pytestconfig.option.seed + draw


@pytest.fixture
def bench(device, seed):
    memory = {"memory": f"random:{seed}"} if device == "rtl" else {}
    simulator = rtl if device == "rtl" else model
    with contextlib.closing(simulator.open_device(PRESETS["kv260"], memory_bytes=MEMORY_BYTES, **memory)) as opened:
        yield Bench(opened)


def trials(kind, seed):
    return (random.Random(f"{kind} {seed} {trial}") for trial in range(TRIALS))


@seeds
@on_both
@pytest.mark.parametrize("kind", noise.CODE_KINDS)
def test_random_code(bench, kind, seed):
    endings = Counter()
    for chance in trials(kind, seed):
        bench.put(NOISE, noise.CODE_KINDS[kind](chance, bench.kernel.code).ljust(0x1000, b"\0"))
        shape = {"threads": chance.randint(1, 160), "grid_x": chance.randint(1, 4), "shared_bytes": 4096}
        shape["registers"] = chance.choice([noise.REGISTERS, noise.REGISTERS, chance.randint(1, 64)])
        before = bench.private_memory()
        bench.set(reg.WATCHDOG, WATCHDOG_CYCLES)
        ticket = bench.start(Launch, **bench.launch_fields | {"code": NOISE} | ({} if kind == "flips" else shape))

        cause = bench.outcome(WATCHDOG_CYCLES + SLACK_CYCLES)
        assert cause is not None, "the watchdog has not stopped the kernel"
        if cause:
            assert cause == Cause.BUS_ERROR or bench.get(reg.FAULT_TICKET) == ticket
            bench.abort()
        else:  # it has met an `exit`, and the next kernel must do without an abort
            assert bench.ended()[-1] == ticket
        assert bench.private_memory() == before
        bench.check_sound(chance)
        endings[cause.name] += 1
    print(dict(endings))
    assert kind != "bytes" or "ILLEGAL_INSTRUCTION" in endings


@on_both
@pytest.mark.parametrize("draw", [0])
def test_an_endless_loop_ends_by_the_watchdog(bench):
    bench.set(reg.WATCHDOG, WATCHDOG_CYCLES)
    bench.launch([Instruction(Op.BRA)])
    assert bench.outcome(WATCHDOG_CYCLES + SLACK_CYCLES) == Cause.TIMEOUT
    bench.abort()
    bench.check_sound(random.Random(0))


@seeds
@on_both
@pytest.mark.parametrize("kind", noise.COMMAND_KINDS)
def test_random_commands(bench, kind, seed):
    endings = Counter()
    for chance in trials(kind, seed):
        listed, entries = (
            [noise.COMMAND_KINDS[kind](chance, bench.launch_fields) for _ in range(count)]
            for count in (4, chance.choice([1, 1, 3, 10]))
        )
        bench.abort()
        bench.put(LISTS, b"".join(listed))
        bench.set(reg.WATCHDOG, WATCHDOG_CYCLES)
        queues = chance.sample(range(commands.QUEUES), 3)
        for entry in entries:
            bench.submit(entry, chance.choice(queues))

        cause = bench.outcome(len(entries) * WATCHDOG_CYCLES + SLACK_CYCLES)
        endings[_judge(cause, entries, bench.get(reg.COMPLETED))] += 1
        bench.abort()
        bench.restore_memory()  # a command may write anywhere: only the driver makes them
        bench.check_sound(chance)
    print(dict(endings))
    assert kind != "bytes" or set(endings) == {"BAD_COMMAND"}


def _judge(cause, entries, records):
    """Valid commands may also end, wait for what never comes, or move data for long: the watchdog is for kernels."""
    if cause:
        return cause.name
    given = []
    for entry in entries:
        with contextlib.suppress(BadCommandError):
            given.append(commands.unpack(entry))
    if cause is None and any(isinstance(each, Wait) for each in given):
        return "waiting"
    if cause is None:
        assert any(isinstance(each, DmaCommand | List) for each in given), "the device is busy for no reason"
        return "moving"
    if any(isinstance(each, HostCall | List) or each.waits for each in given):
        return "waiting"
    assert len(given) == len(entries), "a bad command went unnoticed"
    assert records == sum(not each.flags & Flag.QUIET for each in given)
    return "ended"

"""The SM's pipeline: which threads run, against the model, and how many cycles it all takes.

A stand-in takes the place of the memory pipe, so that the latency of a load is the bench's to choose.
"""

import itertools
from collections import defaultdict

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge

from baikal.arch import encoding
from baikal.arch.config import PRESETS, WARP_SIZE
from baikal.arch.encoding import Instruction, constant, register, small, special
from baikal.arch.faults import Cause
from baikal.arch.isa import Op, Special
from baikal.arch.modifiers import Space
from baikal.hdl.arithmetic import ArithmeticPipe
from baikal.hdl.sm.pipeline import Pipeline
from cocotb_tests.sm.programs import DIVERGENT, EXIT, TID, add, jump, mov, nothing
from cocotb_tests.support import StreamDriver, StreamMonitor, axi_ram, parameters, run_bench, start, until

CONFIG = PRESETS["kv260"]
CODE = 0x1000
WARP_LOOP = 7
THREADS = 3 * WARP_SIZE - 7
LOADED = 0x1234


class Bench:
    def __init__(self, dut, *, stall=0.0, load_latency=4, parks=0):
        self.dut, self.load_latency, self.parks = dut, load_latency, parks
        self.ram = axi_ram(dut, "code", stall=stall)
        self.kernels, self.constants = StreamDriver(dut, "control_kernel"), StreamDriver(dut, "control_constant")
        self.blocks = StreamDriver(dut, "control_block", stall=stall)
        self.verdicts, self.loads = StreamDriver(dut, "memory_verdict"), StreamDriver(dut, "memory_write")
        self.faults, self.launches = StreamMonitor(dut, "control_fault"), StreamMonitor(dut, "trace_launch")
        self.executed = StreamMonitor(dut, "trace_execute")
        self.results = StreamMonitor(dut, "trace_arithmetic_write")
        StreamMonitor(dut, "memory_request", callback=self._serve)
        dut.memory_room.value = dut.memory_idle.value = 1

    async def launch(self, program, threads=WARP_SIZE, blocks=1, constants=()):
        self.ram.write(CODE, encoding.encode(program))
        await self.kernels.send({"code": CODE, "threads": threads, "registers": 8})
        for index, value in enumerate(constants):
            await self.constants.send({"index": index, "value": value})
        self.blocks.extend({"x": x} for x in range(blocks))
        await self.blocks.drained()

    async def run(self, *args, **kwargs):
        await self.launch(*args, **kwargs)
        await until(self.dut, lambda: self.dut.control_idle.value)
        assert not self.faults.items

    async def timed(self, program, threads=WARP_SIZE):
        """The cycle of each instruction, once the instruction cache holds them all."""
        await self.run(program)
        self.executed.cycles.clear()
        await self.run(program, threads)
        return self.executed.cycles

    def written(self, row):
        return [word for write in self.results.items if write.row == row for word in write.data]

    def _serve(self, request):
        if request.beat == CONFIG.beats - 1:
            cocotb.start_soon(self._load(request.instruction))

    async def _load(self, instruction):
        if instruction.modifiers & 3 != Space.SHARED:
            parks, self.parks = self.parks > 0, self.parks - 1
            self.verdicts.append({"warp": instruction.tag.warp, "park": parks})
            if parks:
                return
        await ClockCycles(self.dut.clk, self.load_latency)
        write = {"row": instruction.row, "tag": instruction.tag, "mask": -1, "data": [LOADED] * CONFIG.lanes}
        self.loads.extend({**write, "beat": n, "last": n == CONFIG.beats - 1} for n in range(CONFIG.beats))


def load(d, space=Space.GLOBAL):
    return Instruction(Op.LD, d=d, modifiers={"space": space})


def gaps(cycles):
    return [later - earlier for earlier, later in itertools.pairwise(cycles)]


@cocotb.test()
@cocotb.parametrize(name=list(DIVERGENT))
async def threads_run_as_on_the_model(dut, name):
    await start(dut)
    bench = Bench(dut, stall=0.4)
    await bench.run(DIVERGENT[name], THREADS)
    numbers = {launch.warp: launch.warp_in_block for launch in bench.launches.items}
    paths = defaultdict(list)
    for event in bench.executed.items:
        paths[numbers[event.warp]].append((event.pc, event.active))
    assert paths == parameters().paths[name]


@cocotb.test()
async def operands_of_every_kind(dut):
    await start(dut)
    bench = Bench(dut, stall=0.4)
    program = [add(0, special(Special.CTAID_X), constant(1)), add(1, register(0), TID)]
    program += [add(2, register(1), encoding.IMMEDIATE, immediate=0x10000), add(3, register(2), small(-3)), EXIT]
    await bench.run(program, 2 * WARP_SIZE, blocks=3, constants=[0, 500])
    assert len(bench.launches.items) == 6
    for warp in bench.launches.items:
        first = warp.block.x + 500 + warp.warp_in_block * WARP_SIZE + 0x10000 - 3
        assert bench.written(warp.first_row + 3) == list(range(first, first + WARP_SIZE))


@cocotb.test()
async def latency_of_one_warp(dut):
    await start(dut)
    cycles = await Bench(dut).timed([mov(0, TID), mov(1, TID), mov(2, register(1)), jump(4), nothing(), EXIT])
    independent, dependent, _, branch, _ = gaps(cycles)
    assert independent == WARP_LOOP
    assert dependent == ArithmeticPipe.LATENCY + CONFIG.beats + 4
    assert branch <= WARP_LOOP + CONFIG.beats + 9


@cocotb.test()
async def warps_hide_dependent_latency(dut):
    await start(dut)
    cycles = await Bench(dut).timed([add(0, register(0), small(1))] * 12 + [EXIT], 12 * WARP_SIZE)
    assert set(gaps(cycles[24:-24])) == {CONFIG.beats}


@cocotb.test()
async def both_pipes_run_at_once(dut):
    await start(dut)
    program = [step for n in range(8) for step in (mov(n % 3, TID), load(3 + n % 5, Space.SHARED))]
    middle = (await Bench(dut).timed([*program, EXIT], 24 * WARP_SIZE))[64:-64]
    assert middle[-1] - middle[0] <= 1.1 * len(middle) * CONFIG.beats / 2


@cocotb.test()
async def loads_do_not_block(dut):
    await start(dut)
    bench = Bench(dut, load_latency=200)
    cycles = await bench.timed([load(0), load(1), nothing(), add(2, register(0), register(1)), EXIT])
    assert cycles[2] - cycles[0] < 40
    assert 200 < cycles[3] - cycles[1] < 225
    assert set(bench.written(2)) == {2 * LOADED}


@cocotb.test()
async def a_parked_load_is_issued_again(dut):
    await start(dut)
    bench = Bench(dut, parks=1)
    await bench.launch([load(0), mov(1, register(0)), EXIT], 2 * WARP_SIZE)
    await ClockCycles(dut.clk, 400)
    assert [event.pc for event in bench.executed.items] == [0, 0, 1, 2], "the other warp goes on"
    dut.control_replay.value = 1
    await RisingEdge(dut.clk)
    dut.control_replay.value = 0
    await until(dut, lambda: dut.control_idle.value)
    assert [event.pc for event in bench.executed.items[4:]] == [0, 1, 2]
    assert bench.written(1) == [LOADED] * WARP_SIZE


@cocotb.test()
@cocotb.parametrize(cause=[Cause.TRAP, Cause.ILLEGAL_INSTRUCTION])
async def faults_name_their_instruction(dut, cause):
    await start(dut)
    bench = Bench(dut)
    await bench.launch([nothing(), jump(42, Op.TRAP)] if cause == Cause.TRAP else [nothing()])
    [fault] = await bench.faults.take(1)
    assert (fault.cause, fault.pc, fault.address) == (cause, 1, 42 if cause == Cause.TRAP else 0)


def paths_on_the_model(program):
    from baikal.sim import model  # here, so that the simulator's process need not load Numba

    paths = defaultdict(list)
    run = model.run(model.kernel_of(program, registers=8), model.Heap(1 << 20), block=THREADS, limit=1000, trace=True)
    for event in run.events:
        paths[int(event["warp"])].append((int(event["pc"]), int(event["active"])))
    return paths


def test_pipeline():
    paths = {name: paths_on_the_model(program) for name, program in DIVERGENT.items()}
    run_bench(Pipeline(CONFIG, trace=True), __file__, paths=paths)

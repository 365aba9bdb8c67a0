"""The parts of the front end, how they connect, and how they are stopped.

    registers -> fetcher -> parser -> sequencer -+-> dispatcher, constant loader -> SMs
        ^                                |       +-> DMA engine
        +---- recorder <-----------------+
        +---- fault log <- SMs, DMA engine, and the parts above

An abort never cuts an AXI transaction short. It first stops whatever starts new work, then waits until every master has
fallen quiet, and only then resets the rest.
"""

from typing import Any

from amaranth import Cat, Module, ResetInserter, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from baikal.arch import registers
from baikal.arch.config import Config
from baikal.arch.faults import Cause
from baikal.arch.registers import NO_SM, Control, Interrupt, Status
from baikal.hdl import axi
from baikal.hdl.dma import dma_control
from baikal.hdl.fabric.bus import axi4_lite
from baikal.hdl.frontend.constant_loader import ConstantLoader
from baikal.hdl.frontend.dispatcher import Dispatcher
from baikal.hdl.frontend.fault_log import FaultLog
from baikal.hdl.frontend.fetcher import Fetcher
from baikal.hdl.frontend.layouts import flag
from baikal.hdl.frontend.parser import Parser
from baikal.hdl.frontend.recorder import Recorder
from baikal.hdl.frontend.register_block import RegisterBlock
from baikal.hdl.frontend.sequencer import Sequencer
from baikal.hdl.interfaces import sm_control
from baikal.hdl.streams import delayed


class Frontend(wiring.Component):
    def __init__(self, config: Config, *, build_hash: int = 0) -> None:
        self._config = config
        self._identity = registers.identity(config, build_hash)
        super().__init__(
            {
                "host": In(axi4_lite()),
                "irq": Out(1),  # level
                "busy": Out(1),  # level: BUSY of STATUS
                "memory_base": Out(registers.MEMORY_BASE.bits),
                "commands": Out(axi.signature(writes=False)),
                "constants": Out(axi.signature(writes=False)),
                "records": Out(axi.signature(reads=False)),
                "sms": Out(sm_control()).array(config.sms),
                "dma": Out(dma_control()),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        halt, clear = Signal(), Signal()
        parts = m.submodules
        parts.registers = RegisterBlock(self._identity)
        parts.fetcher = ResetInserter(clear)(Fetcher())
        parts.parser = ResetInserter(clear)(Parser())
        parts.sequencer = ResetInserter(halt)(Sequencer(self._config))
        parts.dispatcher = ResetInserter(halt)(Dispatcher(self._config))
        parts.loader = ResetInserter(clear)(ConstantLoader())
        parts.recorder = ResetInserter(clear)(Recorder())
        parts.faults = ResetInserter(clear)(FaultLog([*range(self._config.sms), NO_SM, NO_SM]))
        self._queue(m, parts)
        self._engines(m, parts, halt)
        self._faults(m, parts)
        self._counters(m, parts)
        self._abort(m, parts, halt, clear)
        self._status(m, parts, halt)
        return m

    def _queue(self, m: Module, parts: Any) -> None:
        host, fetcher, sequencer, recorder = parts.registers, parts.fetcher, parts.sequencer, parts.recorder
        connect(m, flipped(self.host), host.bus)
        connect(m, fetcher.bus, flipped(self.commands))
        connect(m, fetcher.o, parts.parser.i)
        connect(m, parts.parser.o, sequencer.work)
        connect(m, sequencer.completion, recorder.i)
        connect(m, recorder.bus, flipped(self.records))
        m.d.comb += [
            self.memory_base.eq(host.memory_base),
            fetcher.submitted.eq(host.doorbell),
            fetcher.ring_base.eq(host.queue_base),
            fetcher.ring_entries.eq(host.queue_entries),
            sequencer.pending.eq(fetcher.pending),
            host.completed.eq(recorder.completed),
        ]

    def _engines(self, m: Module, parts: Any, halt: Signal) -> None:
        host, dispatcher, loader = parts.registers, parts.dispatcher, parts.loader
        connect(m, parts.sequencer.job, flipped(self.dma.job))
        connect(m, parts.sequencer.launch, dispatcher.launch)
        connect(m, dispatcher.load, loader.i)
        connect(m, loader.bus, flipped(self.constants))
        m.d.comb += [
            dispatcher.load_failed.eq(loader.failed),
            dispatcher.code_written.eq(flag(host.control, Control.INVALIDATE_CODE)),
            dispatcher.idle.eq(Cat(sm.idle for sm in self.sms).all()),
        ]
        for sm, kernel, block in zip(self.sms, dispatcher.kernels, dispatcher.blocks, strict=True):
            connect(m, kernel, flipped(sm.kernel))
            connect(m, block, flipped(sm.block))
            connect(m, loader.o, flipped(sm.constant))
            m.d.comb += [sm.invalidate_code.eq(dispatcher.invalidate_code), sm.clock.eq(host.cycles)]
        for engine in (*self.sms, self.dma):
            m.d.comb += [engine.halt.eq(halt), engine.replay.eq(parts.faults.replay)]
            m.d.comb += engine.heap_bytes.eq(host.heap_bytes)

    def _faults(self, m: Module, parts: Any) -> None:
        host, log, refusal = parts.registers, parts.faults, parts.sequencer.fault
        *others, own = log.sources
        for engine, source in zip((*self.sms, self.dma), others, strict=True):
            connect(m, flipped(engine.fault), source)
        with m.If(parts.loader.failed | parts.recorder.failed):
            m.d.comb += [own.valid.eq(1), own.p.cause.eq(Cause.BUS_ERROR)]
        with m.Else():
            m.d.comb += [own.valid.eq(refusal.valid), own.p.cause.eq(refusal.payload)]
        m.d.comb += [
            log.retry.eq(flag(host.control, Control.REPLAY)),
            parts.sequencer.faulted.eq(log.fault.cause != Cause.NONE),
            host.fault_sm.eq(log.source),
            *(getattr(host, f"fault_{name}").eq(log.fault[name]) for name in log.fault.shape().as_shape().members),
        ]

    def _counters(self, m: Module, parts: Any) -> None:
        host = parts.registers
        retired = delayed(m, sum(sm.retired for sm in self.sms), "retired", reset=True)
        m.d.sync += [host.cycles.eq(host.cycles + 1), host.instructions.eq(host.instructions + retired)]
        m.d.comb += [parts.sequencer.clock.eq(host.cycles), parts.sequencer.retired.eq(retired)]

    def _abort(self, m: Module, parts: Any, halt: Signal, clear: Signal) -> None:
        masters = (parts.fetcher.quiet, parts.loader.i.ready, parts.recorder.i.ready, self.dma.idle)
        m.d.comb += [parts.fetcher.halt.eq(halt), parts.registers.clear.eq(clear)]
        with m.FSM(name="abort"):
            with m.State("RUN"), m.If(flag(parts.registers.control, Control.ABORT)):
                m.d.sync += halt.eq(1)
                m.next = "STOP"
            # Work may still be handed over in this cycle, and shows in the next.
            with m.State("STOP"):
                m.next = "DRAIN"
            with m.State("DRAIN"), m.If(Cat(parts.dispatcher.idle, *masters).all()):
                m.d.sync += clear.eq(1)
                m.next = "CLEAR"
            with m.State("CLEAR"):
                m.d.sync += clear.eq(0)
                m.next = "RELEASE"
            # `irq` and `busy` catch up.
            with m.State("RELEASE"):
                m.d.sync += halt.eq(0)
                m.next = "RUN"

    def _status(self, m: Module, parts: Any, halt: Signal) -> None:
        host = parts.registers
        m.d.sync += [
            self.irq.eq((host.interrupt_status & host.interrupt_enable).any()),
            self.busy.eq((host.doorbell != host.completed) | halt | flag(host.control, Control.ABORT)),
        ]
        m.d.comb += [
            flag(host.status, Status.BUSY).eq(halt | (host.doorbell != host.completed)),
            flag(host.status, Status.ABORTING).eq(halt),
            flag(host.set_interrupt_status, Interrupt.COMPLETION).eq(parts.recorder.interrupt),
            flag(host.set_interrupt_status, Interrupt.FAULT).eq(parts.faults.interrupt),
        ]

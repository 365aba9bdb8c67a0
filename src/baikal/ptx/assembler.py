"""The way from a kernel of a module to its machine code.

`module.link` has parsed the text. `PIPELINE` lists every stage from there, and `_translate` runs them and encodes the
result. `baikal disasm --after STAGE` prints the code between any two.
"""

from __future__ import annotations

import functools
import gc
from collections.abc import Callable, Sequence
from pathlib import Path

from baikal.arch.config import Config
from baikal.arch.kernel import Kernel
from baikal.ptx import cache as disk
from baikal.ptx import lowering
from baikal.ptx.errors import LimitError, PtxError
from baikal.ptx.lowering.body import MAX_LOCAL_BYTES
from baikal.ptx.machine import operands
from baikal.ptx.machine.branches import convert_branches, thread_jumps
from baikal.ptx.machine.encode import encode
from baikal.ptx.machine.generate import Generator
from baikal.ptx.machine.spill import insert_spill_code
from baikal.ptx.module import Module
from baikal.ptx.passes import converge as converging
from baikal.ptx.passes import frames
from baikal.ptx.passes import narrow as narrowing
from baikal.ptx.passes.addresses import fold_addresses
from baikal.ptx.passes.chains import chain_products
from baikal.ptx.passes.checks import expand_checks
from baikal.ptx.passes.combine import combine
from baikal.ptx.passes.dead import remove_dead_code, straighten
from baikal.ptx.passes.divergence import mark_yields
from baikal.ptx.passes.hoist import hoist
from baikal.ptx.passes.induction import merge_induction_variables
from baikal.ptx.passes.layout import order_blocks, shape_edges
from baikal.ptx.passes.schedule import schedule
from baikal.ptx.passes.simplify import simplify
from baikal.ptx.passes.split import split
from baikal.ptx.passes.ssa import construct_ssa
from baikal.ptx.stages import Job, on_code, on_functions, on_job
from baikal.ptx.target import USUAL, Variant, target_for
from baikal.ptx.verify import Invariant, Verifier

MAX_REGISTER_ARGUMENTS = 16


def lower(job: Job) -> None:
    job.program = lowering.lower(job.module, job.name, job.target, job.watcher)


def place_frames(job: Job) -> None:
    frames.place_frames(job.program, min(MAX_REGISTER_ARGUMENTS, job.target.registers // 4))
    if job.watcher:
        job.watcher.settle(job.program)


def narrow(job: Job) -> None:
    for function in job.program.functions:
        narrowing.narrow(function, job.target.variant)


def chain(job: Job) -> None:
    for function in job.program.functions:
        chain_products(function, job.target.registers)


def converge(job: Job) -> None:
    for function in job.program.functions:
        converging.converge(function, explicit=job.target.variant.watched)


def legalise(job: Job) -> None:
    job.bank = operands.legalise(job.program)


def allocate(job: Job) -> None:
    job.generator = Generator(job.program, job.target.registers)
    job.machine = job.generator.allocate()


def spill(job: Job) -> None:
    for function in job.machine.values():
        function.code = insert_spill_code(function)


PIPELINE = (
    # From statements to SSA over 32-bit words
    on_job(lower),
    on_job(place_frames),
    on_functions(construct_ssa, Invariant.SSA),
    on_job(narrow),
    on_functions(split, Invariant.WORDS_ONLY),
    on_functions(remove_dead_code),
    # Optimisation, and the choice of instructions
    on_functions(simplify),
    on_functions(remove_dead_code),
    on_functions(straighten),
    on_functions(fold_addresses),
    on_functions(remove_dead_code),
    on_functions(combine),
    on_functions(remove_dead_code),
    # The order of blocks and instructions, which also decides where a warp's threads reconverge
    on_functions(shape_edges, Invariant.EDGES_SPLIT),
    on_functions(order_blocks),
    on_functions(hoist, reorders=True),
    on_functions(merge_induction_variables, reorders=True),
    on_job(chain, reorders=True),
    on_functions(schedule, reorders=True),
    on_functions(mark_yields),
    on_job(converge),
    # From SSA to machine code
    on_functions(expand_checks),
    on_job(legalise, Invariant.OPERANDS_FIT),
    on_job(allocate, Invariant.ALLOCATED),
    on_job(spill, Invariant.IN_REGISTERS),
    on_code(thread_jumps, Invariant.BLOCKS_MERGED),
    on_code(convert_branches),
)
STAGES = tuple(dict.fromkeys(stage.name for stage in PIPELINE))

Tracer = Callable[[str, Callable[[], str]], None]
"""Is told of each stage that a function has been through, and can ask for the function as text."""


def assemble(
    module: Module,
    name: str,
    config: Config,
    block: Sequence[int] | None = None,
    cache: Path | None = None,
    variant: Variant = USUAL,
) -> Kernel:
    """The code of a kernel for blocks of one shape, with few enough registers for such a block to fit.

    Without a shape the code suits any, and has as many registers as the kernel's own bound on its threads allows.
    It uses only the units that `config` has. The result is remembered by the module, and in the folder `cache` if
    there is one.
    """
    key = disk.key(module.digest, name, target_for(module, name, config, block, variant))
    if key not in module.assembled:
        kernel = disk.load(cache, key) if cache else None
        if kernel is None:
            kernel = trace(module, name, config, block, lambda *_: None, variant=variant)
            if cache:
                disk.store(cache, key, kernel)
        module.assembled[key] = kernel
    return module.assembled[key]


def trace(
    module: Module,
    name: str,
    config: Config,
    block: Sequence[int] | None,
    tracer: Tracer,
    watcher: lowering.Watcher | None = None,
    variant: Variant = USUAL,
) -> Kernel:
    """As `assemble`, with no cache. With a `watcher`, instructions stay in the order of their statements."""
    job = Job(module, name, target_for(module, name, config, block, variant), watcher)
    collecting = gc.isenabled()
    gc.disable()  # nearly all that is made lives to the end, and looking for cycles in it would take half the time
    try:
        return _translate(job, tracer)
    except PtxError as error:
        unit, routine = module.entries[name]
        error.kernel = name
        raise error.at(unit.file, routine.line) from None
    finally:
        if collecting:
            gc.enable()


def _translate(job: Job, tracer: Tracer) -> Kernel:
    verifier = Verifier()
    for stage in PIPELINE:
        if stage.reorders and job.watcher:
            continue
        stage.run(job)
        for function in frames.callees_first(job.program):
            tracer(stage.name, functools.partial(job.text, function))
        verifier.after(stage.name, stage.ensures, job.program, job.machine)

    generated = job.generator.link(job.machine)
    if generated.local_bytes > MAX_LOCAL_BYTES:
        raise LimitError(
            f"a thread needs {generated.local_bytes:,} bytes of local memory; the limit is {MAX_LOCAL_BYTES:,}"
        )
    code, lines = encode(generated.code, job.bank)
    return Kernel(
        name=job.name,
        code=code,
        constants=tuple(constant.what for constant in job.bank),
        parameters=job.module.kernels[job.name].parameters,
        registers=generated.registers,
        shared_bytes=job.program.shared_bytes,
        shared_padding_bytes=job.program.shared_padding_bytes,
        local_bytes=generated.local_bytes,
        recursive=generated.has_stack,
        lines=lines,
        shared_reserved_bytes=job.program.shared_reserved_bytes,
        spilled_words=sum(function.allocation.spill_words for function in job.machine.values()),
        shared_gaps=job.program.shared_gaps,
        rejections=generated.rejections,
    )

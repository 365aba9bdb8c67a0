"""Finds early the faults that a program expects to hear of when it loads or links PTX, not when it launches.

What Baikal does not implement is left to fail the kernels that use it.
"""

import contextlib
import functools
import re

from baikal.ptx import library, lowering, parser, plain
from baikal.ptx.errors import LimitError, MalformedError, UnsupportedError
from baikal.ptx.library.forms import FORMS
from baikal.ptx.lowering.body import statements
from baikal.ptx.module import Module, Source
from baikal.ptx.syntax import Unit
from baikal.ptx.target import Target

UNSUPPORTED = {
    "Matrix products in f64": "mma.f64 wmma.f64",
    "Needs a compute capability above 8.7": (
        "barrier.cluster clusterlaunchcontrol cp.async.bulk cp.reduce.async.bulk elect getctarank mapa"
        " mbarrier.complete_tx mbarrier.expect_tx mbarrier.try_wait multimem red.async setmaxnreg st.async st.bulk"
        " stmatrix tcgen05 tensormap wgmma"
    ),
    "Is for texture and surface references, which CUDA 12 removed": "istypep",
}
"""The instructions of PTX that Baikal lacks, by the reason."""

_OPCODES = {
    *lowering.NATIVE,
    *(form.opcode for form in FORMS),
    *(name.partition(".")[0] for names in UNSUPPORTED.values() for name in names.split()),
}


def check_syntax(source: Source) -> None:
    check_bodies(parser.parse_unit(*source))


def check_bodies(unit: Unit) -> None:
    for routine in unit.routines.values():
        if _plain().fullmatch(body := routine.body or ""):
            continue
        with contextlib.suppress(UnsupportedError, LimitError):
            for statement in statements(parser.parse_body(unit.file, body, routine.body_line)):
                if statement.opcode not in _OPCODES:
                    raise MalformedError(f"{statement.opcode} is not an instruction of PTX", unit.file, statement.line)


def check_names(module: Module) -> None:
    """Raises for a name that a kernel needs and nothing defines."""
    declared = ((unit, name) for unit in module.units for name in (*unit.routines, *unit.variables))
    if any(not module.find(unit, name) and not library.routine(name) for unit, name in declared):
        for kernel in module.kernels:
            with contextlib.suppress(UnsupportedError, LimitError):
                lowering.lower(module, kernel, Target())


@functools.cache
def _plain() -> re.Pattern[str]:
    return plain.pattern(_OPCODES)

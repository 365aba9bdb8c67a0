"""Finds early the faults that a program expects to hear of when it loads or links PTX, not when it launches.

What Baikal does not implement is left to fail the kernels that use it.
"""

import contextlib

from baikal.ptx import library, lowering, parser
from baikal.ptx.errors import LimitError, UnsupportedError
from baikal.ptx.module import Module, Source


def check_syntax(source: Source) -> None:
    for routine in parser.parse_unit(*source).routines.values():
        with contextlib.suppress(UnsupportedError, LimitError):
            parser.parse_body(source.name, routine.body or "", routine.body_line)


def check_names(module: Module) -> None:
    """Raises for a name that a kernel needs and nothing defines."""
    declared = ((unit, name) for unit in module.units for name in (*unit.routines, *unit.variables))
    if any(not module.find(unit, name) and not library.routine(name) for unit, name in declared):
        for kernel in module.kernels:
            with contextlib.suppress(UnsupportedError, LimitError):
                lowering.lower(module, kernel, None)

"""Finds early the faults that a program expects to hear of when it loads or links PTX, not when it launches."""

import contextlib

from baikal.ptx import library, lowering, parser
from baikal.ptx.errors import LimitError, UnsupportedError
from baikal.ptx.module import Module, Source


def check_directives(source: Source) -> None:
    parser.parse_unit(*source)


def check(module: Module) -> None:
    """Raises for a body's syntax, and for a name that a kernel needs and nothing defines.

    What Baikal does not implement is left to fail the kernels that use it.
    """
    for unit in module.units:
        for routine in unit.routines.values():
            with contextlib.suppress(UnsupportedError, LimitError):
                module.body(unit, routine)
    declared = ((unit, name) for unit in module.units for name in (*unit.routines, *unit.variables))
    if any(not module.find(unit, name) and not library.routine(name) for unit, name in declared):
        for kernel in module.kernels:
            with contextlib.suppress(UnsupportedError, LimitError):
                lowering.lower(module, kernel, None)

"""The boards. A module here is one board, whose Amaranth platform it calls `Platform`. Folders hold what they share."""

import importlib
import pkgutil
from typing import Any


def names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.ispkg)


def platform(name: str) -> Any:
    return importlib.import_module(f"{__name__}.{name}").Platform()

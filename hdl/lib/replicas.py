"""Components that are made many times over, such as the lanes, and written once."""

import re
import zlib
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol, runtime_checkable

from amaranth import Elaboratable, Instance
from amaranth.lib import wiring


class Recipe(NamedTuple):
    """How a component was made. Components with equal recipes are the same hardware."""

    constructor: Callable[..., wiring.Component]
    args: tuple[Hashable, ...]
    kwargs: tuple[tuple[str, Hashable], ...]

    def module_names(self, component: wiring.Component) -> tuple[str, str]:
        """A name for its Verilog module, and another in case that is taken.

        The first has the class and the arguments that are numbers or words, or have a `label`: `_FourWay(32)` is
        `four_way_32`. The second adds a checksum of the whole recipe. Neither holds a counter, which would move with
        every edit.
        """
        kind = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(component).__name__).strip("_")
        labels = (getattr(arg, "label", arg) for arg in (*self.args, *dict(self.kwargs).values()))
        plain = [str(label) for label in labels if isinstance(label, int | str)]
        name = re.sub(r"\W", "_", "_".join([kind, *plain]), flags=re.ASCII).lower()
        whole = repr((type(component).__module__, self.args, self.kwargs))
        return name, f"{name}_{zlib.crc32(whole.encode()):08x}"


@runtime_checkable
class SharesModules(Protocol):
    """A platform that writes one module for all the components that were made by the same recipe."""

    def instance(self, recipe: Recipe, component: wiring.Component) -> Instance: ...


def replicated(constructor: Callable[..., wiring.Component], *args: Hashable, **kwargs: Hashable) -> Any:
    """Stands for `constructor(*args, **kwargs)`, but all that are made alike share one Verilog module.

    Amaranth would elaborate and write each anew. The component may use only its ports and the `sync` domain.
    """
    return _Replica(constructor(*args, **kwargs), Recipe(constructor, args, tuple(sorted(kwargs.items()))))


class _Replica(Elaboratable):
    def __init__(self, component: wiring.Component, recipe: Recipe) -> None:
        self._component = component
        self._recipe = recipe

    def __getattr__(self, name: str) -> Any:
        return getattr(self._component, name)

    def elaborate(self, platform: Any) -> Any:
        if not isinstance(platform, SharesModules):
            return self._component
        return platform.instance(self._recipe, self._component)

"""Which line of the source a line of PTX comes from, as told by the directives that `-lineinfo` and `-G` add."""

import bisect
import dataclasses
import re
from collections.abc import Iterable

from baikal.arch.kernel import Kernel, Line
from baikal.ptx import Source

_FILE = re.compile(r'^\s*\.file\s+(\d{1,9})\s+"(.*?)"', re.MULTILINE)
_PLACE = re.compile(r"\s*\.loc\s+(\d{1,9})\s+([1-9]\d{0,8})\b")


class SourceLines:
    def __init__(self, sources: Iterable[Source]) -> None:
        self._places = {name: _places(text) for name, text in sources}

    def applied(self, kernel: Kernel) -> Kernel:
        """The kernel, with lines of the source wherever they are known."""
        return dataclasses.replace(kernel, lines=tuple(map(self._in_source, kernel.lines)))

    def _in_source(self, line: Line) -> Line:
        places = self._places.get(line.file, [])
        after = bisect.bisect(places, line.line, key=lambda place: place[0])
        return Line(line.pc, *places[after - 1][1:]) if after else line


def _places(ptx: str | bytes) -> list[tuple[int, str, int]]:
    """For each `.loc`: its own line, and the file and line that it names."""
    text = ptx if isinstance(ptx, str) else ptx.decode(errors="replace")
    if ".file" not in text:
        return []
    files = dict(_FILE.findall(text))
    found = ((number, _PLACE.match(line)) for number, line in enumerate(text.split("\n"), 1))
    return [(number, files[place[1]], int(place[2])) for number, place in found if place and place[1] in files]

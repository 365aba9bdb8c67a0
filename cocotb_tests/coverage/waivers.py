"""Reads waivers.toml, whose first lines say what a waiver looks like."""

import linecache
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from cocotb_tests.coverage.records import HDL

FILE = Path(__file__).with_name("waivers.toml")


@dataclass(frozen=True, kw_only=True)
class Waiver:
    file: str
    reason: str
    line: str | None = None
    signal: str | None = None
    bits: str | None = None

    def __post_init__(self):
        if (self.line is None) == (self.signal is None) or not self.reason.strip():
            raise ValueError(f"a waiver needs a reason, and either a line or a signal: {self}")
        if self.bits is not None and not (self.signal and re.fullmatch(r"\d+(-\d+)?", self.bits)):
            raise ValueError(f"bits go with a signal, and look like 7 or 32-47: {self}")

    def __str__(self):
        return " ".join(filter(None, (self.file, self.line and repr(self.line), self.signal, self.bits)))

    def mask(self, point):
        """The bits of `point` that it speaks of."""
        if point.file != self.file or (point.kind == "signal") != bool(self.signal):
            return 0
        if self.line:
            return int(self.line in source_line(point.file, point.line))
        if not re.fullmatch(self.signal, point.name):
            return 0
        if not self.bits:
            return -1
        first, _, last = self.bits.partition("-")
        return (2 << int(last or first)) - (1 << int(first))


def source_line(file, line):
    return linecache.getline(str(HDL / file), line).strip()


def read(text):
    return [Waiver(**fields) for fields in tomllib.loads(text).get("waiver", [])]

"""A kernel's counts, as the figures that a user tunes by."""

from dataclasses import dataclass
from typing import Any

from baikal.arch.config import WARP_SIZE, Config
from baikal.arch.monitor import STALLS

BEAT_BYTES = 16
REFERENCE_PEAK_BYTES = 51.2
"""In a cycle, of the reference memory."""
PORTS_PEAK_BYTES = 64.0
"""Of the four ports in one direction, for a memory that the driver does not know."""


@dataclass(frozen=True)
class Figures:
    config: Config
    peak_bytes_per_cycle: float
    counts: dict[str, int]
    overlaps: int
    """How many other kernels have a part in the counts."""

    @property
    def cycles(self) -> int:
        return self.counts["kernel_cycles"]

    @property
    def split(self) -> dict[str, int]:
        """The cycles of all SMs, by what their arithmetic pipes did or waited for."""
        split = {"arithmetic": self.counts["arithmetic_cycles"]}
        split |= {cause.name.lower(): self.counts[f"stall_{cause.name.lower()}"] for cause in STALLS}
        return split | {"no_warp": self.cycles * self.config.sms - sum(split.values())}

    @property
    def memory_bytes(self) -> int:
        return BEAT_BYTES * (self.counts["read_beats"] + self.counts["write_beats"])

    @property
    def ratios(self) -> dict[str, float | None]:
        """None where there is nothing to divide by."""
        counts, config = self.counts, self.config
        return {
            "instructions_per_cycle": _ratio(counts["warp_instructions"], self.cycles),
            "occupancy": _ratio(counts["warp_cycles"], self.cycles * config.sms * config.warps),
            "lane_utilisation": _ratio(counts["thread_instructions"], WARP_SIZE * counts["warp_instructions"]),
            "bytes_per_cycle": _ratio(self.memory_bytes, self.cycles),
            "bandwidth_share": _ratio(self.memory_bytes, self.cycles * self.peak_bytes_per_cycle),
            "l1_hit_rate": _ratio(max(counts["lines_loaded"] - counts["l1_misses"], 0), counts["lines_loaded"]),
            "tlb_hit_rate": _ratio(max(counts["lines"] - counts["tlb_misses"], 0), counts["lines"]),
        }

    def report(self) -> dict[str, Any]:
        """What `--stats` adds to a kernel."""
        counts = {name: count for name, count in self.counts.items() if not name.startswith(("stall_", "arithmetic_"))}
        return {"cycle_split": self.split, "counts": counts, "ratios": self.ratios, "overlaps": self.overlaps}

    def __add__(self, other: "Figures") -> "Figures":
        counts = {name: count + other.counts[name] for name, count in self.counts.items()}
        return Figures(self.config, self.peak_bytes_per_cycle, counts, self.overlaps + other.overlaps)


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None

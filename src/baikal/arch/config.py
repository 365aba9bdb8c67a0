"""The shape of a device, and the named presets."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

from baikal.arch.units import SWITCHES, UNCONDITIONAL, Switch, Units

WARP_SIZE = 32
MAX_THREAD_REGISTERS = 255
MEMORY_PORTS = 4
KIB = 1024
PRIORITIES = 3
URGENT = PRIORITIES - 1
"""The highest priority. The lowest, and the default, is 0."""
MAX_WARP_SLOTS = 64
MAX_KERNEL_SLOTS = 16
MAX_SMS = 4
MAX_SLOTS = 4
"""Accelerator slots."""


class ConfigError(ValueError):
    """A configuration that cannot be built."""


@dataclass(frozen=True, kw_only=True)
class Config:
    """The parameters of one device. Every size but `sms` and `kernels` is that of a single SM.

    The order of the fields means nothing: `registers.CONFIG` gives each its offset.
    """

    name: str
    """The preset that the other fields started from."""
    cores: tuple[str, ...] = dataclasses.field(default=(), compare=False)
    """For each accelerator slot, the file or the sample that describes its core. A device does not report these."""
    lacking: Units = dataclasses.field(default=Units(0), compare=False)
    """Units that would be built now, but that this device is too old to have. No key sets them."""
    sms: int = 1
    """Streaming multiprocessors. Each runs whole blocks, and has its own pipes, registers, shared memory and caches."""
    lanes: int = 16
    """Threads of a warp that execute in one cycle. It sets the width of both pipes, and so most of the area."""
    warps: int = 48
    """Most warps resident at once. More of them hide more latency. A block must fit, so under 32 limit its size."""
    blocks: int = 16
    """Most blocks resident at once. It is the limit only when blocks are small."""
    kernels: int = 9
    """Most kernels running at once, on the whole device. The last place is held for an urgent one."""
    reserve_warps: int = 8
    """Warp slots beyond `warps` that only urgent kernels get, with registers and shared memory to go with them."""
    registers: int = 64 * KIB
    """32-bit registers, which the resident threads divide among them. The assembler spills until a block fits."""
    shared_bytes: int = 128 * KIB
    """Shared memory, which the resident blocks divide among them. With a reserve, a sixteenth is kept for that."""
    l1_bytes: int = 256 * KIB
    """The L1 data cache, for global and local memory."""
    cached_instructions: int = 2048
    """The instruction cache, in instructions. A loop that is longer fetches from memory in every round."""
    misses: int = 64
    """Most L1 lines being fetched at once (MSHRs). With the memory's latency, it bounds an SM's read bandwidth."""
    int8_matrix: int = 1
    """1 builds the matrix unit for products of bytes. With 0 they run on the lanes: the same results, more slowly."""
    wide_int8_matrix: int = 1
    """1 makes that the unit of 1,024 multiply-adds a cycle. It is 0 without `int8_matrix`, or with under 8 lanes."""
    f16_matrix: int = 1
    """1 builds the matrix unit for f16, bf16 and tf32. With 0 they run on the lanes, which round differently."""
    pipes: int = 1
    """Arithmetic pipes. The second needs 16 lanes, and lacks the shifts, the dot products and half precision."""
    matrix_loads: int = 1
    """1 builds `ldmatrix` into the memory pipe, given 8 lanes or more. With 0 it becomes shuffles and loads."""
    float_atomics: int = 1
    """1 builds adders for f32 atomics. With 0 they are loops round a compare-and-swap."""
    half2: int = 1
    """1 gives the lanes f16 and bf16 arithmetic. With 0 it goes through f32: the same results, more slowly."""
    f64: int = 1
    """1 builds two f64 fused multiply-adds. With 0, f64 is computed in integers: the same results, more slowly."""

    def __post_init__(self) -> None:
        for key, allowed in _ALLOWED.items():
            value = getattr(self, key)
            if value not in allowed:
                choices = (
                    f"{allowed[0]} to {allowed[-1]}" if isinstance(allowed, range) else ", ".join(map(str, allowed))
                )
                raise ConfigError(f"{key}={value} is not possible; choose from {choices}")
        for switch in SWITCHES.values():
            if self._lacks_for(switch):  # so that `kv260,lanes=4` needs no further key
                object.__setattr__(self, switch.key, switch.off)
        if len(self.cores) > MAX_SLOTS:
            raise ConfigError(f"a device has at most {MAX_SLOTS} slots; got {len(self.cores)} cores")
        if self.pipes > 1 and self.lanes != 16:
            raise ConfigError(f"pipes={self.pipes} needs lanes=16; got lanes={self.lanes}")
        if self.all_warps > MAX_WARP_SLOTS:
            raise ConfigError(
                f"warps={self.warps} and reserve_warps={self.reserve_warps} exceed {MAX_WARP_SLOTS} in all"
            )

    @classmethod
    def parse(cls, text: str) -> Config:
        """Reads `PRESET[,KEY=VALUE...]`."""
        name, *settings = (part.strip() for part in text.split(","))
        if name not in PRESETS:
            raise ConfigError(f"unknown preset {name!r}; choose from {', '.join(PRESETS)}")
        changes: dict[str, Any] = {}
        for setting in settings:
            key, _, value = (part.strip() for part in setting.partition("="))
            if key == "core" and value:
                changes["cores"] = (*changes.get("cores", ()), value)
                continue
            if key not in _ALLOWED:
                raise ConfigError(f"unknown configuration key {key!r}; choose from {', '.join(_ALLOWED)}, core")
            if not (value.isascii() and value.isdigit() and len(value) < 10):
                raise ConfigError(
                    f"{key} needs a whole number, as in {key}={getattr(PRESETS[name], key)}; got {value!r}"
                )
            changes[key] = int(value)
        config = dataclasses.replace(PRESETS[name], name=name, **changes)
        for switch in SWITCHES.values():
            if changes.get(switch.key) == switch.on and (lack := config._lacks_for(switch)):
                raise ConfigError(f"{switch.key}={switch.on} needs {lack}")
        return config

    def __str__(self) -> str:
        """The shortest text that `parse` turns into this configuration."""
        preset = PRESETS.get(self.name)
        implied = [switch.key for switch in SWITCHES.values() if self._lacks_for(switch)]
        changed = [key for key in _ALLOWED if getattr(self, key) != getattr(preset, key, None) and key not in implied]
        cores = [f"core={core}" for core in self.cores if self.cores != getattr(preset, "cores", ())]
        return ",".join([self.name, *(f"{key}={getattr(self, key)}" for key in changed), *cores])

    def _lacks_for(self, switch: Switch) -> str:
        """What a unit needs that this configuration does not have, or nothing."""
        if self.lanes < switch.least_lanes:
            return f"{switch.least_lanes} lanes or more; got lanes={self.lanes}"
        return f"{switch.extends}=1" if switch.extends and not getattr(self, switch.extends) else ""

    @property
    def units(self) -> Units:
        """The units that the device has, the optional ones included."""
        optional = (unit for unit, switch in SWITCHES.items() if getattr(self, switch.key) == switch.on)
        return UNCONDITIONAL & ~self.lacking | sum(optional)

    @property
    def beats(self) -> int:
        """Cycles that a warp takes to pass through a pipe."""
        return WARP_SIZE // self.lanes

    @property
    def rows(self) -> int:
        """Rows of the register file, without the reserve. A row is one register of all the threads of a warp."""
        return self.registers // WARP_SIZE

    @property
    def all_warps(self) -> int:
        return self.warps + self.reserve_warps

    @property
    def all_blocks(self) -> int:
        return self.blocks + -(-self.reserve_warps // 4)

    @property
    def all_rows(self) -> int:
        """An UltraRAM is twice as deep as 64K registers need, so the reserve's rows cost no RAM."""
        return self.rows + min(self.rows, self.reserve_warps * MAX_THREAD_REGISTERS)

    @property
    def open_shared_bytes(self) -> int:
        """The shared memory that is not part of the reserve."""
        return self.shared_bytes - (self.shared_bytes // 16 if self.reserve_warps else 0)

    @property
    def max_block_threads(self) -> int:
        return min(1024, self.warps * WARP_SIZE)

    @property
    def max_block_shared_bytes(self) -> int:
        """What a block may have without opting in to more."""
        return min(48 * KIB, self.open_shared_bytes)

    def max_registers(self, block_threads: int) -> int:
        """The most registers that a thread may have if a block of this size is to fit."""
        return min(MAX_THREAD_REGISTERS, self.rows // warps_for(block_threads))

    def resident_blocks(self, block_threads: int, registers: int, shared_bytes: int) -> int:
        """How many blocks an SM holds outside its reserve. `shared_bytes` counts in multiples of `SHARED_GRANULE`."""
        warps = warps_for(block_threads)
        granules = -(-shared_bytes // SHARED_GRANULE)
        return min(
            self.blocks,
            self.warps // warps,
            self.rows // (warps * max(registers, 1)),
            self.open_shared_bytes // SHARED_GRANULE // granules if granules else self.blocks,
        )


SHARED_GRANULE = 128
"""A block's shared memory starts at a multiple of this."""


def warps_for(threads: int) -> int:
    return -(-threads // WARP_SIZE)


def _powers_of_two(low: int, high: int) -> tuple[int, ...]:
    return tuple(1 << bit for bit in range(low.bit_length() - 1, high.bit_length()))


_ALLOWED: dict[str, range | tuple[int, ...]] = {
    "sms": range(1, MAX_SMS + 1),
    "lanes": _powers_of_two(4, 32),
    "warps": range(4, MAX_WARP_SLOTS + 1),
    "blocks": range(2, 33),
    "kernels": range(4, MAX_KERNEL_SLOTS + 1),
    "reserve_warps": range(33),
    "registers": _powers_of_two(8 * KIB, 128 * KIB),
    "shared_bytes": _powers_of_two(4 * KIB, 128 * KIB),
    "l1_bytes": _powers_of_two(4 * KIB, 256 * KIB),
    "cached_instructions": _powers_of_two(128, 8192),
    "misses": _powers_of_two(4, 64),
    **{switch.key: (switch.off, switch.on) for switch in SWITCHES.values()},
}

PRESETS = {
    config.name: config
    for config in (
        Config(name="kv260"),
        Config(name="trigger", cores=("dense",)),
        Config(name="kcu116", pipes=2),
        Config(
            name="kd240",
            lanes=8,
            warps=32,
            reserve_warps=0,
            registers=32 * KIB,
            shared_bytes=64 * KIB,
            l1_bytes=32 * KIB,
            misses=32,
            wide_int8_matrix=0,
            f16_matrix=0,
            matrix_loads=0,
            float_atomics=0,
            half2=0,
            f64=0,
        ),
        Config(
            name="tiny",
            lanes=4,
            warps=8,
            blocks=4,
            kernels=4,
            reserve_warps=0,
            registers=16 * KIB,
            shared_bytes=16 * KIB,
            l1_bytes=4 * KIB,
            cached_instructions=512,
            misses=8,
            wide_int8_matrix=0,
            f16_matrix=0,
            matrix_loads=0,
            float_atomics=0,
            half2=0,
            f64=0,
        ),
    )
}
DEFAULT_PRESET = "kv260"

"""What passes between the parts of the front end."""

import enum

from amaranth import Value
from amaranth.lib import data
from amaranth.utils import exact_log2

from baikal.arch import commands, isa
from baikal.arch.faults import Cause
from baikal.hdl.dma import Job
from baikal.hdl.interfaces import BlockIndex, KernelSetup


def flag(flags: Value, member: enum.IntFlag) -> Value:
    return flags[exact_log2(member)]


class Entry(data.Struct):
    """A command as it lies in the ring."""

    bits: 8 * commands.COMMAND_BYTES
    unreadable: 1


class Constants(data.Struct):
    address: 32
    words: range(isa.CONSTANT_WORDS + 1)


class Launch(data.Struct):
    setup: KernelSetup
    """That of the first SM."""
    local_stride: 32
    constants: Constants
    grid: BlockIndex
    invalidate_code: 1


class Report(data.Struct):
    """How a command's end is made known."""

    address: 32
    interrupt: 1


class Work(data.Struct):
    """A command, parsed. It is for one engine at most."""

    refusal: Cause
    """Unless this is NONE, the rest means nothing."""
    report: Report
    launches: 1
    launch: Launch
    moves: 1
    job: Job


Record = data.StructLayout(dict.fromkeys(commands.Record._fields, 64))


class Completion(data.Struct):
    record: Record
    report: Report

"""Random memory instructions, crowded together so that they meet in banks, lines and bursts."""

import random

from baikal.arch.config import PRIORITIES
from baikal.arch.isa import Op
from baikal.arch.modifiers import Atomic, Shuffle, Size, Space
from baikal.arch.window import HEAP_BASE, LOCAL_BASE, SHARED_BASE
from cocotb_tests.memory.reference import ALL, LOCAL_BYTES, SHARED_BYTES, THREADS, FaultError, Instruction

HEAP_BYTES = 2 << 20
SHARED_BASES = (0, 1152)
LOCAL_BASES = (HEAP_BASE, HEAP_BASE + 2048)


def _offsets(size, extent):
    """A pattern within `extent` bytes."""
    start = random.randrange(min(extent, random.choice((512, 4096, extent))))
    if random.random() < 0.3:
        spread = random.choice((size * 2, 256, 2048, extent))
        offsets = [start + random.randrange(spread) for _ in THREADS]
    else:
        stride = random.choice((0, size, size, size, -size, 2 * size, 64, 132, 4096, 0x8080, 0x10080))
        group = random.choice((1, 1, 1, 2, 8))
        offsets = [start + thread // group * stride for thread in THREADS]
    return [offset % extent // size * size for offset in offsets]


def _addresses(op, space, size):
    extents = {Space.GLOBAL: HEAP_BYTES, Space.SHARED: SHARED_BYTES, Space.LOCAL: LOCAL_BYTES}
    bases = {Space.GLOBAL: HEAP_BASE, Space.SHARED: SHARED_BASE, Space.LOCAL: LOCAL_BASE}
    if space != Space.GENERIC:
        return [offset + (HEAP_BASE if space == Space.GLOBAL else 0) for offset in _offsets(size, extents[space])]
    possible = [each for each in extents if op != Op.ATOM or each != Space.LOCAL]
    spaces = random.sample(possible, random.randint(1, len(possible)))
    choices = [[bases[each] + offset for offset in _offsets(size, extents[each])] for each in spaces]
    return [random.choice(choices)[thread] for thread in THREADS]


def _value(bits):
    return random.choice((random.getrandbits(bits), random.randrange(3), (1 << bits) - 1, 1 << bits - 1, 0xFFFFFFFF))


def _near_old_value(reference, instruction, thread):
    """An operand on which a comparison may go either way, in either word."""
    try:
        memory, at = reference.locate(instruction, thread)
    except FaultError:
        return 0
    old = int.from_bytes(memory[at : at + (1 << instruction.size)], "little")
    return (old + random.choice((0, 0, 0, 1, -1, 1 << 32, -1 << 32))) % (1 << (8 << instruction.size))


def random_instruction(reference):
    op = random.choices((Op.LD, Op.ST, Op.ATOM, Op.SHFL, Op.FENCE), (40, 30, 20, 7, 3))[0]
    masks = (ALL, ALL, ALL, random.getrandbits(32), ALL >> random.randrange(33), 1 << random.randrange(32))
    instruction = Instruction(op, mask=random.choice(masks), acquire=random.random() < 0.5)
    if op == Op.SHFL:
        instruction.mode = random.choice(list(Shuffle))
        instruction.addresses = random.choice(([random.getrandbits(32) for _ in THREADS], [random.randrange(32)] * 32))
        instruction.values = [random.getrandbits(32) for _ in THREADS]
    if not instruction.addressed:
        return instruction

    instruction.space = random.choice([space for space in Space if op != Op.ATOM or space != Space.LOCAL])
    instruction.size = random.choice((Size.B32, Size.B64) if op == Op.ATOM else list(Size))
    instruction.atomic = random.choice(list(Atomic))
    instruction.signed = random.random() < 0.5 and (op != Op.ATOM or instruction.atomic in (Atomic.MIN, Atomic.MAX))
    instruction.kernel, instruction.priority = random.randrange(4), random.randrange(PRIORITIES)
    instruction.volatile = random.random() < 0.1
    instruction.discards = random.random() < (0.3 if op == Op.ATOM else 0.02)
    instruction.shared_base, instruction.local_base = random.choice(SHARED_BASES), random.choice(LOCAL_BASES)
    instruction.addresses = _addresses(op, instruction.space, 1 << instruction.size)
    if instruction.space in (Space.GLOBAL, Space.GENERIC) and random.random() < 0.1:
        instruction.addresses[random.choice(THREADS)] = random.choice((0, HEAP_BASE - 16, HEAP_BASE + HEAP_BYTES))
    for thread in THREADS:
        if not instruction.mask >> thread & 1:
            instruction.addresses[thread] = random.choice((instruction.addresses[thread], random.getrandbits(32)))
        elif op == Op.ATOM:
            bits = 8 << instruction.size
            operand = random.choice((_value(bits), _near_old_value(reference, instruction, thread)))
            instruction.values[thread] = operand | _value(bits) << bits
        else:
            instruction.values[thread] = random.getrandbits(128)
    return instruction

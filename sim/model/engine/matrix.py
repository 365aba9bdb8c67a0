"""`mma`, in which a thread reads the operands of others."""

from baikal.arch.config import WARP_SIZE
from baikal.sim.model.engine.native import compiled
from baikal.sim.model.engine.state import FULL, PRODUCT, ROW_D, Record, extend, read


@compiled
def multiply(warp: Record, instruction: Record, executing: int, a: int, b: int, c: int) -> None:
    """`a`, `b` and `c` are the rows that hold the operands. Any of them may be the destination."""
    signed_a, signed_b = instruction.modifiers & PRODUCT.signed_a, instruction.modifiers & PRODUCT.signed_b
    odd = 1 if instruction.modifiers & PRODUCT.odd else 0
    for lane in range(WARP_SIZE):
        row, column, total = lane >> 2, 2 * (lane & 3) + odd, read(warp, c, lane)
        for word in range(4):
            x, y = read(warp, a, 4 * row + word), read(warp, b, 4 * column + word)
            for byte in range(4):
                total += extend(x >> 8 * byte, 8, signed_a) * extend(y >> 8 * byte, 8, signed_b)
        warp.registers[ROW_D, lane] = total & FULL
    for lane in range(WARP_SIZE):
        if executing >> lane & 1:
            warp.registers[instruction.d, lane] = warp.registers[ROW_D, lane]

"""Random words, biased to where integer and floating-point arithmetic goes wrong."""

import numpy as np

_CORNERS = (
    *(0, 1, 2, 31, 32, 33, 0x7F, 0x80, 0xFF, 0x7FFF, 0x8000, 0xFFFF, 0x7FFF_FFFE, 0x7FFF_FFFF),
    *(0x007F_FFFF, 0x0080_0000, 0x3F00_0000, 0x3F7F_FFFF, 0x3F80_0000, 0x3FC0_0000, 0x4020_0000, 0x7F7F_FFFF),
    *(0x7F80_0000, 0x7F80_0001, 0x7FC0_0000),
    *(0x3300_0000, 0x387F_E000, 0x477F_F000, 0x7C00_03FF, 0x7E00_7BFF),  # the limits of f16, in f32 and in pairs
)
_EXPONENTS = (0, 24, 64, 103, 113, 127, 127, 127, 142, 150, 158, 190, 254)
"""Around these lie the edges of f32, of products, of f16 and of whole numbers."""


def words(seed: int, count: int) -> np.ndarray:
    draw = np.random.default_rng(seed)

    def bits(width: int) -> np.ndarray:
        return draw.integers(1 << width, size=count)

    def one_of(*choices: np.ndarray) -> np.ndarray:
        return np.choose(draw.integers(len(choices), size=count), choices)

    run_of_ones = (1 << bits(5)) - (1 << bits(5))
    fraction = one_of(bits(23), bits(23) << bits(5), run_of_ones, 1 << bits(5)) & 0x7F_FFFF
    exponent = np.clip(draw.choice(_EXPONENTS, count) + one_of(bits(1), bits(2) - 2, bits(4) - 8), 0, 255)
    number = bits(1) << 31 | exponent << 23 | fraction
    corner = draw.choice(_CORNERS, count) | bits(1) << 31
    small = one_of(bits(6) - 16, bits(32) >> bits(5))
    return one_of(bits(32), number, number, number, corner, small, run_of_ones).astype(np.uint32)

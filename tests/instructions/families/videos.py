"""The video instructions. Types, selectors and second operations are drawn at random."""

import random
from itertools import product

from tests.instructions import tables as T
from tests.instructions.forms import (
    ORDERED,
    Form,
    Forms,
)
from tests.instructions.tables import B32, Table

WORDS = ("u32", "s32")
PARTS = ("", "", ".b0", ".b1", ".b2", ".b3", ".h0", ".h1")


def types(draw: random.Random, count: int) -> str:
    return "".join(f".{draw.choice(WORDS)}" for _ in range(count))


def spelled(name: str, table: Table, d: str, *sources: str) -> Form:
    """`d` is the result's selector. A source is its selector, which may begin with a minus."""
    operands = [f"{'-' * ('-' in each)}$i{k}{each.lstrip('-')}" for k, each in enumerate(sources)]
    variant = ",".join(each or "w" for each in (d, *sources))
    return Form(f"{name}/{variant}", table, (B32,), f"{name} $o0{d}, {', '.join(operands)};")


def scalar(draw: random.Random) -> Forms:
    shifts = T.with_column(T.shifts(32), "c", B32, "r.integer(32)", T.int_edges(32))
    for opcode in ("vadd", "vsub", "vabsdiff", "vmin", "vmax", "vshl", "vshr", "vset"):
        shifting = opcode.startswith("vsh")
        for sat, second, whole in product(("", ".sat"), ("", ".add", ".min", ".max", "merge"), (False, True)):
            if opcode == "vset":
                name = f"vset{types(draw, 2)}.{draw.choice(ORDERED)}"
            else:
                name = opcode + types(draw, 3 - shifting) + ".u32" * shifting + sat
                name += draw.choice((".clamp", ".wrap")) * shifting
            d = draw.choice(PARTS[2:]) if second == "merge" else ""
            sources = ["" if whole else draw.choice(PARTS) for _ in "ab"] + [""] * bool(second)
            yield spelled(name + second.removesuffix("merge"), shifts if shifting else T.int3(32), d, *sources)


def multiply_add(draw: random.Random) -> Forms:
    for (a, b), twist, sat in product(product(WORDS, repeat=2), ("", "po", "a", "b", "c"), ("", ".sat")):
        name = f"vmad{types(draw, 1)}.{a}.{b}{'.po' * (twist == 'po')}{sat}{draw.choice(('', '.shr7', '.shr15'))}"
        parts = (draw.choice(PARTS), draw.choice(PARTS), "") if draw.random() < 0.5 else ("", "", "")
        yield spelled(name, T.int3(32), "", *("-" * (twist == x) + part for x, part in zip("abc", parts)))


def packed(draw: random.Random) -> Forms:
    opcodes = ("vadd", "vsub", "vavrg", "vabsdiff", "vmin", "vmax", "vset")
    for (lanes, letter), opcode, last in product(((2, "h"), (4, "b")), opcodes, ("", ".sat", ".add")):
        for plain in (True, False):
            if opcode == "vset":
                name = f"vset{lanes}{types(draw, 2)}.{draw.choice(ORDERED)}{last.removesuffix('.sat')}"
            else:
                name = f"{opcode}{lanes}{types(draw, 3)}{last}"
            mask = sorted(draw.sample(range(lanes), draw.randint(1, lanes)), reverse=True)
            picks = (mask, *([draw.randrange(2 * lanes) for _ in range(lanes)] for _ in "ab"))
            selectors = ("" if plain else f".{letter}{''.join(map(str, pick))}" for pick in picks)
            yield spelled(name, T.WORDS3, *selectors, "")


def video() -> Forms:
    draw = random.Random(1)
    yield from {form.name: form for part in (scalar, multiply_add, packed) for form in part(draw)}.values()

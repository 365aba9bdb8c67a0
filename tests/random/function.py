"""Random statements that are deterministic, and free of races and undefined behaviour, in the spirit of CLsmith."""

import random
import re
from dataclasses import dataclass, replace

from tests.random.templates import (
    ASSEMBLY,
    COMPARE,
    EXPRESSIONS,
    INTEGER,
    MATHS,
    OTHERS,
    PARTIAL_WARP,
    PRODUCTS,
    STATEMENTS,
    WHOLE_BLOCK,
    WHOLE_WARP,
)

BITS = {f"{sign}{bits}": bits for bits in (8, 16, 32, 64, 128) for sign in "ui"}
FLOATS = ("f32", "f64", "f16")
INDICES = (
    "threadIdx.x",
    "threadIdx.y",
    "threadIdx.z",
    "(threadIdx.x >> 5)",
    "blockIdx.x",
    "blockDim.x",
    "in[blockIdx.x]",
)
PLACEHOLDER = re.compile(r"<(\w+|@\d+|\d+\.\.\d+|(?:<=?|>=|[^<>/ ]*)(?:/(?:<=?|>=|[^<>/ ]*))+)>")


@dataclass(frozen=True)
class Where:
    """What a statement may do. No jump leaves code that has a `mask`."""

    mask: str = ""  # the threads of the warp that are sure to come here
    uniform: bool = False  # whether every thread of the block is sure to come here
    jumps: tuple[str, ...] = ()
    depth: int = 0
    rounds: int = 1


class Function:
    """Writes the body of a kernel or a device function. All that it computes ends up in the hash `h`."""

    def __init__(self, rng: random.Random, features: set[str], callees: list[str], variables: int) -> None:
        self.rng, self.features, self.callees = rng, features, callees
        self.integers = [t for t in BITS if BITS[t] < 128 or "wide" in features] + rng.choices(list(BITS)[:8], k=8)
        self.types = self.integers + [t for t in FLOATS if t in features] * rng.choice((4, 12, 30))
        self.types += ["bool"] * rng.choice((1, 4, 12))
        self.variables = {f"v{n}": rng.choice(self.types) if n > 1 else ("u32", "i64")[n] for n in range(variables)}
        self.counters: list[str] = []
        self.hiding = rng.choice((0, 0.05, 0.3, 0.6))
        self.swapping = rng.choice((0.05, 0.1, 0.4))
        self.names = 0

    def fresh(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def counter(self) -> str:
        self.counters.append(self.fresh("n"))
        return self.counters[-1]

    def constant(self, kind: str) -> str:
        rng = self.rng
        if kind not in BITS:
            return f"{kind}({rng.choice(('0.0', '-0.0', '1.0', '-1.0', '0.5', '3.0', '1e-40', rng.uniform(-99, 99)))})"
        bit, other = (1 << rng.randrange(BITS[kind]) for _ in range(2))
        edges = (0, 1, -1, bit, bit - 1, -bit, bit + 1, bit - other, 1 << BITS[kind] - 1, (1 << BITS[kind] - 1) - 1)
        value = rng.choice((*edges, rng.randrange(40), rng.randint(-300, 300), rng.getrandbits(128))) % (
            1 << BITS[kind]
        )
        text = (
            f"{kind}(u128({value >> 64:#x}ull) << 64 | {value % 2**64:#x}ull)"
            if value >> 64
            else f"{kind}({value:#x}ull)"
        )
        return f"hide({text})" if rng.random() < self.hiding else text

    def leaf(self, kind: str) -> str:
        rng = self.rng
        if kind in BITS and rng.random() < 0.15:
            return rng.choice([*self.counters[-3:], "t", "h", *INDICES])
        same = [name for name, its in self.variables.items() if its == kind or (its in BITS and kind in BITS)]
        if kind == "bool" and (not same or rng.random() < 0.3):
            return self.fill("<I> & <1..7>", kind, 0)
        return rng.choice(same) if same and (kind == "bool" or rng.random() < 0.85) else self.constant(kind)

    def expression(self, kind: str, depth: int) -> str:
        rng = self.rng
        if depth <= 0 or rng.random() < 0.12 or (kind in FLOATS and kind not in self.features):
            return f"(({kind})({self.leaf(kind)}))"
        if kind == "bool" and rng.random() < 0.65:
            compared = rng.choice([t for t in self.types if t != "bool"])
            template = f"<{compared}> {COMPARE} " + rng.choice(
                (f"<{compared}>", f"<{compared}>", self.constant(compared))
            )
        elif "assembly" in self.features and (kind in BITS or kind == "f32") and rng.random() < 0.25:
            number = rng.choice([n for n, form in enumerate(ASSEMBLY) if (form[0] == "f32") == (kind == "f32")])
            operands = ("<u8> % 70" if each == "u8" else f"<{each}>" for each in ASSEMBLY[number][1])
            template = f"ptx{number}({', '.join(operands)})"
        elif kind in FLOATS and "maths" in self.features and rng.random() < 0.2:
            template = rng.choice(MATHS[kind])
        elif kind in FLOATS and rng.random() < 0.3:
            template = rng.choice(PRODUCTS[kind])
        elif kind in OTHERS:
            template = rng.choice(OTHERS[kind])
        else:
            groups = [EXPRESSIONS[each] for each in EXPRESSIONS if each in self.features]
            template = rng.choice(rng.choice(groups) if groups and rng.random() < 0.35 else INTEGER)
        text = f"(({kind})({self.fill(template, kind, depth - 1)}))"
        return f"hide({text})" if kind in BITS and rng.random() < self.hiding else text

    def fill(self, template: str, kind: str = "u32", depth: int = 2) -> str:
        rng = self.rng

        def one(match: re.Match[str]) -> str:
            word = match[1]
            if "/" in word:
                return rng.choice(word.split("/"))
            if ".." in word:
                return str(rng.randint(*map(int, word.split(".."))))
            if word[0] == "@":
                size, index = int(word[1:]), rng.choice(("i8", "i32", "i64", "u64"))
                moving = f"(i64({self.expression(index, depth - 1)} & {64 - size}) - 32)"
                return moving if rng.random() < 0.6 else f"({rng.randrange(-32, 32, size)})"
            if word == "V":
                return rng.choice([name for name, its in self.variables.items() if its in BITS])
            if word == "P":
                return rng.choice(("p0", "p1", "p0", "p1", "g", "s", "l"))
            if word == "K":
                return self.constant(kind)
            return self.expression({"T": kind, "I": rng.choice(self.integers)}.get(word, word), depth)

        if "FAR" in template:
            far = rng.choice((-1, 1)) * rng.choice((rng.randint(1, 9), rng.getrandbits(10) | 1)) << rng.randint(12, 36)
            template = template.replace("FAR", f"({far}ll)")
        return PLACEHOLDER.sub(one, template)

    def simple(self, where: Where) -> str:
        rng, roll = self.rng, self.rng.random()
        if where.jumps and roll < 0.15:
            return self.fill("if (<bool>) ") + rng.choice(where.jumps)
        if where.mask and "warps" in self.features and roll < 0.25:
            forms = PARTIAL_WARP + WHOLE_WARP * (where.mask == "~0u") + WHOLE_BLOCK * where.uniform
            return self.fill(rng.choice(forms), depth=1).replace("MASK", where.mask)
        callees = [each for each in self.callees if where.mask or "MASK" not in each]
        if callees and where.rounds <= 6 and 0.25 < roll < 0.33:
            return self.fill(rng.choice(callees), depth=1).replace("MASK", where.mask)
        groups = [STATEMENTS[each] for each in STATEMENTS if each in self.features]
        if groups and roll > 0.72:
            return self.fill(rng.choice(rng.choice(groups)), depth=rng.randint(1, 2))
        name, kind = rng.choice(list(self.variables.items()))
        if rng.random() < self.swapping:
            ring = [
                name,
                *rng.sample(peers := [n for n, its in self.variables.items() if its == kind], min(3, len(peers))),
            ]
            return f"{{ {kind} x = {name}; {' '.join(f'{a} = {b};' for a, b in zip(ring, [*ring[1:], 'x']))} }}"
        if kind in FLOATS and rng.random() < 0.25:  # one product in a sum and in a difference
            return self.fill(f"{{ {kind} x = <T> * <T>; mix(h, <T> - x); {name} = <T> + x; }}", kind, 1)
        value = self.expression(kind, rng.randint(1, 3))
        forms = [f"{name} = {value};", f"mix(h, {name}); {name} = {value};", f"mix(h, {value});"]
        return rng.choice(forms + [f"{name} ^= {value};", f"{name} = add({name}, {value});"] * (kind in BITS))

    def block(self, where: Where, size: int) -> str:
        lines = []
        while size > 0:
            nested = self.rng.randint(2, size) if size > 1 and where.depth < 4 and self.rng.random() < 0.3 else 0
            lines.append(
                self.compound(replace(where, depth=where.depth + 1), nested - 1) if nested else self.simple(where)
            )
            size -= nested or 1
        return "\n".join(lines)

    def compound(self, where: Where, size: int) -> str:
        rng, half = self.rng, size // 2
        free = replace(where, mask="", uniform=False)
        kinds = (
            ["if", "if", "switch"]
            + ["for", "while"] * (where.rounds < 30)
            + ["skip", "tangle"] * ("goto" in self.features)
        )
        kind = rng.choice(
            kinds + ["split", "groups", "thinning", "uniform"] * (bool(where.mask) and "warps" in self.features)
        )
        test, rounds, n = self.fill("<bool>"), where.rounds * 4, self.counter()
        if kind == "if":
            other = rng.choice((0, half))
            return f"if ({test}) {{\n{self.block(free, size - other)}\n}} else {{\n{self.block(free, other)}\n}}"
        if kind == "switch":
            inside, cases = replace(free, jumps=(*free.jumps, "break;")), rng.sample(range(-2, 9), rng.randint(2, 8))
            arms = (
                f"case {c}: {self.block(inside, 1 + size // len(cases))} {rng.choice(('break;', 'break;', ''))}"
                for c in cases
            )
            return self.fill("switch (<i32> % <3..9>) {\n") + "\n".join(arms) + "\ndefault: h++;\n}"
        if kind in ("for", "while"):
            limit = self.fill(rng.choice(("<2..4>", "(<u32> & 3) + 1", "<u8> % 6")), depth=1)
            body = self.block(replace(free, jumps=(*free.jumps, "break;", "continue;"), rounds=rounds), size)
            if kind == "while":
                return f"{n} = 0; do {{\n{body}\n}} while (++{n} < 5 && {test});"
            return rng.choice(("", "ROLLED ", "ROLLED ")) + f"for ({n} = 0; {n} < {limit}; {n}++) {{\n{body}\n}}"
        if kind == "skip":
            label = self.fresh("L")
            return f"{self.block(replace(free, jumps=(*free.jumps, *[f'goto {label};'] * 2)), size)}\n{label}:;"
        if kind == "tangle":  # an irreducible graph, with fuel
            labels = [self.fresh("L") for _ in range(rng.randint(2, 4))]
            inside = replace(
                free, jumps=(*free.jumps, *(f"if ({n}++ < 3) goto {each};" for each in labels)), rounds=rounds
            )
            parts = (
                f"{each}: {{\n{self.block(inside, 1 + size // len(labels))}\n}}"
                + self.fill(" if (<bool>) ")
                + f"if ({n}++ < 3) goto {rng.choice(labels)};"
                for each in labels
            )
            return f"{n} = 0; if ({test}) goto {rng.choice(labels[1:])};\n" + "\n".join(parts)
        inside, mask = replace(where, mask=n, uniform=False), where.mask
        if kind == "split":
            return (
                f"{{ bool x = {test}; {n} = __ballot_sync({mask}, x) & {mask}; "
                f"if (x) {{\n{self.block(inside, size - half)}\n}}"
                f" else {{ {n} ^= {mask};\n{self.block(inside, half)}\n}} }}"
            )
        if kind == "groups":
            return f"{n} = __match_any_sync({mask}, {self.fill('<u32>')} & 3);\n{self.block(inside, size)}"
        if kind == "thinning":
            i = self.counter()
            return (
                f"for ({i} = 0, {n} = {mask};; {i}++) {{ bool x = {i} < 3 && ({test} || t % 5 > {i});"
                f" {n} &= __ballot_sync({n}, x); if (!x) break;\n{self.block(replace(inside, rounds=rounds), size)}\n}}"
            )
        limit = rng.choice(
            ("blockIdx.x + 1", f"in[{rng.randrange(999)}] % 3", f"__shfl_sync({mask}, h, __ffs({mask}) - 1) % 3")
        )
        inside = replace(where, rounds=rounds, uniform=where.uniform and "shfl" not in limit)
        return f"for ({n} = {limit}; {n}; {n}--) {{\n{self.block(inside, size)}\n}}"

    def whole(self, body: str, seeds: list[str]) -> str:
        """The body between the declarations and the hashing of all that they declare."""
        rng, lines = self.rng, ["u8 *p0 = l, *p1 = t & 1 ? g : s;"]
        for name, kind in self.variables.items():
            word = f"in[(h * {rng.randrange(1, 99, 2)} + {rng.randrange(999)}) & 1023]"
            value = {"bool": f"{word} & 1", "f16": f"f32(i8({word})) / 8"}.get(kind, f"i32({word}) * 0x1p-24f")
            if kind in BITS:
                value = rng.choice((word, f"u64({word}) * 0x9e3779b97f4a7c15ull", f"i32({word})", rng.choice(seeds)))
            lines.append(f"{kind} {name} = {value};")
        lines += [f"u32 {name} = 0;" for name in self.counters]
        hashed = list(self.variables)
        if "aggregates" in self.features:
            lines.append("Fields fields = {}; Union un = {{v1 * 3ull, ~u64(v0)}}; i16 array[7] = {1, i16(v0), -3};")
            hashed += [
                *(f"i64(fields.{each})" for each in "abcdef"),
                "un.q[0]",
                "un.q[1]",
                "array[h % 7]",
                "record.e[h % 5]",
            ]
        return "\n".join([*lines, body, "done:", *(f"mix(h, {each});" for each in hashed)])

"""Random structured PTX with known results.

Every statement is written twice: as PTX, and as Python for one thread. The Python runs as a generator, which yields
what it has to show to the other threads of its warp.
"""

import contextlib
import random
import re
from dataclasses import dataclass, field

from tests.ptx import operations

THREADS = 64
AREA_BYTES = 64
"""Of each space, for each thread."""
PREFIXES = {1: "p", 16: "h", 32: "r", 64: "d"}
FUNCTIONS = 3


@dataclass
class Routine:
    counts: dict[int, int]
    """How many registers it has of each size."""
    is_kernel: bool = False
    callees: list[int] = field(default_factory=list)


class Program:
    """The kernel `test(memory, results, rounds)` leaves each thread's registers, 8 bytes each, in `results`."""

    def __init__(self, seed, statements=60):
        self.random = random.Random(seed)
        self.ptx, self.python, self._indent, self._names = [], [], 0, 0
        self._loops, self._divergent = [], 0
        self._signature = self.random.choices((32, 32, 64), k=self.random.choice((1, 3, 16)))
        crowded = self.random.random() < 0.3
        counts = {1: 20, 16: 4, 32: 40, 64: 12} if crowded else {1: 3, 16: 2, 32: 5, 64: 3}
        self._write(
            f".version 9.0\n.target sm_87\n.address_size 64\n.shared .align 16 .b8 tile[{THREADS * AREA_BYTES}];"
        )
        for number in range(FUNCTIONS):
            self._function(number, statements // 8)
        self._kernel(Routine(counts, True, [*range(FUNCTIONS)]), statements)

    @property
    def text(self):
        return "\n".join(self.ptx)

    def expected(self, memory, rounds):
        """Each thread's registers at the end. Changes `memory`, a bytearray, as the kernel should."""
        names = vars(operations).copy()
        exec("\n".join(self.python), names)
        results = {}
        for warp in range(0, THREADS, 32):
            threads = {tid: names["test"](tid, memoryview(memory), rounds) for tid in range(warp, warp + 32)}
            shown = None
            while len(results) < warp + 32:
                shown = [self._step(tid, thread, shown, results) for tid, thread in threads.items()]
        return [results[tid] for tid in range(THREADS)]

    @staticmethod
    def _step(tid, thread, shown, results):
        try:
            return thread.send(shown)
        except StopIteration as end:
            results[tid] = end.value

    def _write(self, ptx, python=None):
        self.ptx.append(ptx)
        if python:
            self.python += ["    " * self._indent + line for line in python.split("\n")]

    @contextlib.contextmanager
    def _nested(self, python, divergent=True):
        self._write("", f"{python}:\n    pass")
        self._indent, self._divergent = self._indent + 1, self._divergent + divergent
        yield
        self._indent, self._divergent = self._indent - 1, self._divergent - divergent

    def _fresh(self, stem):
        self._names += 1
        return f"{stem}_{self._names}"

    def _register(self, bits):
        return f"{PREFIXES[bits]}{self.random.randrange(self._routine.counts[bits])}"

    def _registers(self):
        return [(f"{PREFIXES[bits]}{n}", bits) for bits, count in self._routine.counts.items() for n in range(count)]

    def _source(self, bits):
        if bits == "n":
            return self.random.choice((self._register(32), "lane", *map(str, (0, 1, 2, 5, 16, 31, 32, 33, 63, 64, 99))))
        if bits == 1 or self.random.random() < 0.7:
            return self._register(bits)
        power = 1 << self.random.randrange(bits)
        return str(
            self.random.choice((0, 1, -1, power, power - 1, -power, self.random.getrandbits(bits))) % (1 << bits)
        )

    def _assign(self, mnemonic, target, bits, sources, expression, guard=""):
        expression = re.sub(r"\b[abc]\b", lambda name: f"({sources['abc'.index(name[0])]})", expression)
        test = f"if {guard.replace('!', 'not ')}: " * bool(guard)
        ptx = f"{f'@{guard} ' * bool(guard)}{mnemonic} {', '.join([target, *sources])};"
        self._write(ptx, f"{test}{target} = ({expression}) & {(1 << bits) - 1}")

    def _begin(self, routine, seeds):
        """Declares the registers and gives each a value: a constant, or something made from `seeds`."""
        self._routine = routine
        for bits, count in routine.counts.items():
            self._write(f".reg .{'pred' if bits == 1 else f'b{bits}'} {PREFIXES[bits]}<{count}>;")
        self._write(".reg .b32 lane, t, u; .reg .b64 place, far; mov.u32 lane, %laneid;", "lane = tid % 32")
        self._write(f".local .align 16 .b8 depot[{AREA_BYTES}];", f"depot = memoryview(bytearray({AREA_BYTES}))")
        self._write("".join(f"st.local.v4.b32 [depot+{at}], {{0, 0, 0, 0}};" for at in range(0, AREA_BYTES, 16)))
        for name, bits in self._registers():
            factor = self.random.getrandbits(self.random.choice((0, 3, 32, 32)))
            self._assign(
                "mad.wide.u32", "far", 64, [self.random.choice(seeds), str(factor), str(factor + 1)], "a * b + c"
            )
            if bits == 1:
                self._assign("and.b64", "far", 64, ["far", "4"], "a & b")
                self._assign("setp.ne.b64", name, 1, ["far", "0"], "a != b")
            else:
                self._assign(f"cvt.u{bits}.u64", name, bits, ["far"], "a")

    def _function(self, number, statements):
        """`depth` bounds the recursion. A function that calls none is sometimes small enough to inline."""
        formals = [(f"x{n}", bits) for n, bits in enumerate(self._signature)]
        declared = "".join(f", .param .b{bits} {name}_in" for name, bits in formals)
        self._write(f".func (.param .align 8 .b8 out[16]) f{number} (.reg .b32 depth{declared}) {{")
        with self._nested(f"def f{number}(tid, depth, {', '.join(name for name, _ in formals)})"):
            for name, bits in formals:
                self._write(f".reg .b{bits} {name}; ld.param.b{bits} {name}, [{name}_in];")
            self._begin(
                Routine({1: 2, 16: 1, 32: 2, 64: 1}, callees=[*range(number + 1)] * bool(number)), ["depth", "lane"]
            )
            for name, bits in formals:
                self._assign(f"add.u{bits}", (total := self._register(bits)), bits, [total, name], "a + b")
            self._block(statements)
            self._return()
        self._write("}")

    def _kernel(self, routine, statements):
        self._write(".entry test(.param .u64 memory_in, .param .u64 results, .param .u32 rounds_in) {")
        with self._nested("def test(tid, memory, rounds)", divergent=False):
            self._write(
                f""".reg .b32 tid, rounds, depth, mine; .reg .b64 own;
                mov.u32 tid, %tid.x; ld.param.u32 rounds, [rounds_in]; mov.u32 depth, 3;
                ld.param.u64 own, [memory_in]; mad.wide.u32 own, tid, {AREA_BYTES}, own;
                mov.u32 mine, tile; mad.lo.u32 mine, tid, {AREA_BYTES}, mine;
                {"".join(f"st.shared.v2.b64 [mine+{at}], {{0, 0}};" for at in range(0, AREA_BYTES, 16))}""",
                f"depth, own, tile = 3, memory[tid * {AREA_BYTES} :], memoryview(bytearray({AREA_BYTES}))\nyield",
            )
            self._begin(routine, ["tid", "tid", "rounds"])
            self._block(statements)
            self.results = self._registers()
            self._write(f"ld.param.u64 place, [results]; mad.wide.u32 place, tid, {8 * len(self.results)}, place;")
            for index, (name, bits) in enumerate(self.results):
                widen = f"selp.u64 far, 1, 0, {name};" if bits == 1 else f"cvt.u64.u{bits} far, {name};"
                self._write(f"{widen} st.u64 [place+{8 * index}], far;")
            self._write("ret; }", f"return [{', '.join(name for name, _ in self.results)}]")

    def _block(self, statements):
        while statements > 0:
            size = self.random.randint(1, max(1, statements // 2))
            simple = {self._operation: 30, self._access: 6, self._swap: 2, self._carry: 1, self._pack: 1}
            simple |= {
                self._leave: 2,
                self._call: bool(self._routine.callees),
                self._collective: 3 * (not self._divergent),
            }
            compound = {self._choice: 4, self._loop: 2 * (len(self._loops) < 3), self._switch: 1}
            choices = simple | compound if self._indent < 8 else simple
            (make,) = self.random.choices([*choices], [*choices.values()])
            make(size) if make in compound else make()
            statements -= size if make in compound else 1

    def _guard(self):
        return self.random.choice(("", "!")) + self._register(1)

    def _operation(self):
        mnemonic, (bits, *kinds), expression = self.random.choice(operations.OPERATIONS)
        guard = self._guard() * (self.random.random() < 0.15)
        self._assign(mnemonic, self._register(bits), bits, [*map(self._source, kinds)], expression, guard)

    def _swap(self):
        """In a loop, this makes phis that read each other."""
        kind, bits = self.random.choice((("pred", 1), ("b32", 32), ("b64", 64)))
        a, b = self._register(bits), self._register(bits)
        self._write(
            f"{{ .reg .{kind} old; mov.{kind} old, {a}; mov.{kind} {a}, {b}; mov.{kind} {b}, old; }}",
            f"{a}, {b} = {b}, {a}",
        )

    def _carry(self):
        op, sign = self.random.choice((("add", "+"), ("sub", "-")))
        low, a, b, high, c, d = (
            self._register(32),
            self._source(32),
            self._source(32),
            self._register(64),
            self._source(64),
            self._source(64),
        )
        python = f"t = ({c} << 32 | {a}) {sign} ({d} << 32 | {b})\n{low}, {high} = t % 2**32, (t >> 32) % 2**64"
        self._write(f"{op}.cc.u32 {low}, {a}, {b}; {op}c.u64 {high}, {c}, {d};", python)

    def _pack(self):
        whole, low, high = self._register(64), self._source(32), self._source(32)
        self._write(f"mov.b64 {whole}, {{{low}, {high}}};", f"{whole} = {high} << 32 | {low}")
        half, word = self._register(16), self._register(32)
        self._write(f"mov.b32 {{_, {half}}}, {word};", f"{half} = {word} >> 16")

    def _address(self, size_bytes):
        """Returns the PTX's state space and operand, and the Python's buffer, in which `t` is then the offset."""
        index, constant = self._source(32), self.random.randrange(0, AREA_BYTES // 2, size_bytes)
        space = self.random.choice(("local", "global", "shared") if self._routine.is_kernel else ("local",))
        base = {"local": "mov.u64 place, depot;", "global": "mov.u64 place, own;", "shared": "cvt.u64.u32 place, mine;"}
        generic = self.random.random() < 0.3
        self._write(f"{base[space]} {f'cvta.{space}.u64 place, place;' * generic}")
        self._write(
            f"and.b32 t, {index}, {AREA_BYTES // 2 // size_bytes - 1}; mul.wide.u32 far, t, {size_bytes};"
            f"add.s64 place, {self.random.choice(('place, far', 'far, place'))};",
            f"t = {index} % {AREA_BYTES // 2 // size_bytes} * {size_bytes} + {constant}",
        )
        area = {"local": "depot", "global": "own", "shared": "tile"}[space]
        return f".{space}" * (not generic), f"[place+{constant}]", area

    def _access(self):
        size, count = self.random.choice(
            ((1, 1), (1, 4), (2, 1), (2, 2), (2, 4), (4, 1), (4, 2), (4, 4), (8, 1), (8, 2))
        )
        bits = self.random.choice([each for each in (16, 32, 64) if each >= 8 * size])
        space, address, area = self._address(size * count)
        sign, loads, guard = self.random.choice("us"), self.random.random() < 0.6, self._guard()
        shape = f"{space}{f'.v{count}' * (count > 1)}.{sign}{8 * size}"
        if area != "depot" and size >= 4 and count == 1 and self.random.random() < 0.4:
            op, old, new = self.random.choice([*operations.ATOMICS]), self._register(8 * size), self._source(8 * size)
            kind, cell = (
                f"{'u' if op in ('add', 'max') else 'b'}{8 * size}",
                f"{area}[t : t + {size}].cast('{'IQ'[size > 4]}')",
            )
            python = f"u = {cell}\n{old}, u[0] = u[0], ATOMICS['{op}'](u[0], {new}) % {1 << 8 * size}"
            self._write(f"atom{space}.{op}.{kind} {old}, {address}, {new};", python)
            return
        names = [self._register(bits) for _ in range(count)]
        if loads:
            names = [name if name not in names[:n] else "_" for n, name in enumerate(names)]
        with self._maybe(guard):
            data = f"{{{', '.join(names)}}}"
            self._write(f"ld{shape} {data}, {address};" if loads else f"st{shape} {address}, {data};")
            for n, name in enumerate(names):
                cell = f"{area}[t + {n * size} : t + {(n + 1) * size}]"
                load = f"{name} = int.from_bytes({cell}, 'little', signed={sign == 's'}) % {1 << bits}"
                self._write("", load if loads else f"{cell} = ({name} % {1 << 8 * size}).to_bytes({size}, 'little')")

    @contextlib.contextmanager
    def _maybe(self, guard):
        """Sometimes guards the next statement."""
        guarded = self.random.random() < 0.2
        self._write(f"@{guard}" * guarded)
        with self._nested(f"if {guard.replace('!', 'not ') if guarded else True}"):
            yield

    def _choice(self, size):
        uniform, other, end = self.random.random() < 0.2, self._fresh("other"), self._fresh("end")
        condition, meets = self._register(1), not self._divergent and self.random.random() < 0.3
        if uniform and self._routine.is_kernel:
            source = self.random.choice((("rounds", "0"), ("tid", "5")))
            self._assign("shr.u32", "t", 32, source, "a >> b")
            self._assign("setp.ne.u32", condition, 1, ["t", str(self.random.choice((0, 2)))], "a != b")
        self._write(f"@!{condition} bra {other};")
        for head, tail in (f"if {condition}", f"bra {end}; {other}:"), ("else", f"{end}:"):
            with self._nested(head, divergent=not (uniform and self._routine.is_kernel)):
                if meets:
                    self._collective(random.Random(end))
                self._block(self.random.randint(0, size) if head == "else" else size)
            self._write(tail)

    def _loop(self, size):
        count, top, end = self._fresh("count"), self._fresh("top"), self._fresh("end")
        uniform = self._routine.is_kernel and not self._divergent and self.random.random() < 0.5
        self._write(f".reg .b32 {count}; .reg .pred {count}_over;")
        self._assign("and.b32", count, 32, ["rounds" if uniform else self._register(32), "3"], "a & b")
        self._write(f"{top}: setp.eq.u32 {count}_over, {count}, 0; @{count}_over bra {end};")
        self._loops.append(None if uniform else (top, end))
        with self._nested(f"while {count}", divergent=not uniform):
            self._assign("sub.u32", count, 32, [count, "1"], "a - b")
            self._block(size)
        self._loops.pop()
        self._write(f"bra {top}; {end}:")

    def _switch(self, size):
        cases, table, end = [self._fresh("case") for _ in range(3)], self._fresh("table"), self._fresh("end")
        targets = self.random.choices(cases, k=4)
        self._assign("and.b32", "t", 32, [self._source(32), "3"], "a & b")
        self._write(f"{table}: .branchtargets {', '.join(targets)}; brx.idx t, {table};", f"{table} = {targets}[t]")
        for case in cases:
            self._write(f"{case}:")
            with self._nested(f"if {table} == '{case}'"):
                self._block(size // 3)
            self._write(f"bra {end};")
        self._write(f"{end}:")

    def _leave(self):
        guard = self._guard()
        if self._loops and self._loops[-1]:
            way = self.random.randrange(2)
            python = f"if {guard.replace('!', 'not ')}: {('continue', 'break')[way]}"
            self._write(f"@{guard} bra {self._loops[-1][way]};", python)
        elif not self._routine.is_kernel:
            self._write(f"@{guard} bra {(stay := self._fresh('stay'))};")
            with self._nested(f"if not ({guard.replace('!', 'not ')})"):
                self._return()
            self._write(f"{stay}:")

    def _return(self):
        long, word, half = self._source(64), self._source(32), self._source(16)
        ptx = f"st.param.b64 [out], {long}; st.param.b32 [out+8], {word}; st.param.b16 [out+14], {half}; ret;"
        self._write(ptx, f"return {long}, {word}, {half}")

    def _call(self):
        first, second = self.random.choices(self._routine.callees, k=2)
        arguments, skip = [self._source(bits) for bits in self._signature], self._fresh("skip")
        long, word, half, chooser = (self._register(bits) for bits in (64, 32, 16, 1))
        passed = (f".param .b{b} a{n}; st.param.b{b} [a{n}], {arguments[n]};" for n, b in enumerate(self._signature))
        callee = f"(f{first} if {chooser} else f{second})"
        target = f"f{first}" if first == second else "far"
        self._write(
            f"""{{ .reg .pred deepest; .param .align 8 .b8 got[16];
            setp.eq.u32 deepest, depth, 0; @deepest bra {skip}; sub.u32 u, depth, 1;
            {"".join(passed)}
            mov.u64 far, f{first}; mov.u64 place, f{second}; selp.b64 far, far, place, {chooser};
            call (got), {target}, (u, {", ".join(f"a{n}" for n in range(len(arguments)))});
            ld.param.b64 {long}, [got]; ld.param.b32 {word}, [got+8]; ld.param.b16 {half}, [got+14]; {skip}: }}""",
            f"if depth: {long}, {word}, {half} = {callee}(tid, depth - 1, {', '.join(arguments)})",
        )

    def _collective(self, kind=None):
        """Two that draw their `kind` from equal generators can meet from the two sides of a branch."""
        mode, target = (kind or self.random).choice(("ballot", "idx", "bfly", "up", "down")), self._register(32)
        if mode == "ballot":
            opinion = self._register(1)
            python = f"{target} = sum(bit << n for n, bit in enumerate((yield {opinion})))"
            self._write(f"vote.sync.ballot.b32 {target}, {opinion}, -1;", python)
            return
        width, value, amount = self.random.choice((32, 32, 8, 2)), self._source(32), self._source("n")
        source = {"idx": f"lane & {-width} | u % {width}", "bfly": "lane ^ u", "up": "lane - u", "down": "lane + u"}[
            mode
        ]
        valid = f"t >= lane & {-width}" if mode == "up" else f"t <= lane | {width - 1}"
        bounds, flag = 32 - width << 8 | 31 * (mode != "up"), self._register(1)
        python = (
            f"u = {amount} & 31\nt = {source}\n{flag} = int({valid})\n{target} = (yield {value})[t if {flag} else lane]"
        )
        self._write(f"shfl.sync.{mode}.b32 {target}|{flag}, {value}, {amount}, {bounds}, -1;", python)

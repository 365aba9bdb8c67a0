"""Boosted decision trees, an event in every cycle.

Stages: every comparison; every path; each tree's leaf; a sum of four at a time; the queue.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from amaranth import Cat, Module, Signal

from baikal.arch.slots import CoreError, Port
from baikal.cores import checks
from baikal.cores.pipeline import Term, admit, total
from baikal.hdl.lib.streams import delayed
from baikal.hdl.slot import SlotCore

MAX_DEPTH = 8
SCORE_BITS = 32
_LEAVES = checks.signed(16)
_TASKS = ("classify", "regress")


class Split(NamedTuple):
    """An event goes left if its feature is at most the threshold."""

    feature: int
    threshold: int
    left: "Split | int"
    right: "Split | int"


Turn = tuple[tuple[int, int], bool]
"""A feature and a threshold, and whether a path goes left there."""


class Trees:
    """The ensemble of a model's JSON, checked. `core` makes its hardware, and `reference` the same results in NumPy."""

    def __init__(self, model: Any) -> None:
        keys = ("task", "inputs", "input_bits", "bias", "trees")
        task, inputs, input_bits, bias, trees = checks.fields("the model", model, *keys)
        if task not in _TASKS:
            raise CoreError(f"task must be {' or '.join(_TASKS)}; got {task!r}")
        self.classifies = task == "classify"
        self.inputs = checks.integer("inputs", inputs, range(1, 65))
        self.input_bits = checks.integer("input_bits", input_bits, (8, 16))
        self.bias = checks.integer("bias", bias, checks.signed(checks.BIAS_BITS))
        listed = checks.items("trees", trees, range(1, 256))
        self.trees = [self._read(f"trees[{number}]", tree, 0) for number, tree in enumerate(listed)]

    def _read(self, name: str, node: Any, depth: int) -> Split | int:
        if not isinstance(node, list):
            return checks.integer(f"the leaf {name}", node, _LEAVES)
        if depth == MAX_DEPTH:
            raise CoreError(f"{name} makes its tree deeper than {MAX_DEPTH}")
        feature, threshold, left, right = checks.items(name, node, 4)
        return Split(
            checks.integer(f"the feature of {name}", feature, range(self.inputs)),
            checks.integer(f"the threshold of {name}", threshold, checks.signed(self.input_bits)),
            self._read(f"{name}.left", left, depth + 1),
            self._read(f"{name}.right", right, depth + 1),
        )

    def reference(self, events: np.ndarray) -> np.ndarray:
        """For each row of inputs its score. A classifier adds the class: 1 if the score is above 0."""

        def walk(node: Split | int) -> np.ndarray:
            if isinstance(node, int):
                return np.full(len(events), node)
            return np.where(events[:, node.feature] <= node.threshold, walk(node.left), walk(node.right))

        scores = self.bias + np.sum([walk(tree) for tree in self.trees], axis=0)
        return np.column_stack([scores, scores > 0] if self.classifies else [scores]).astype("<i4")

    def core(self) -> SlotCore:
        return _Core(self)


class _Core(SlotCore):
    def __init__(self, model: Trees) -> None:
        self._model = model
        self._comparisons: dict[tuple[int, int], Signal] = {}
        super().__init__([Port(model.inputs * model.input_bits)], Port(SCORE_BITS * (1 + model.classifies)))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        model, source = self._model, self.inputs[0]
        terms = [self._leaf(m, f"tree_{number}", tree) for number, tree in enumerate(model.trees)]
        levels = next(n for n in range(1, 5) if 4**n > len(terms))
        score = Signal(checks.signed(SCORE_BITS), reset_less=True)
        m.d.sync += score.eq(total(m, "sum", [*terms, Term.constant(model.bias)], levels - 1).value)
        valid = delayed(m, source.tvalid & source.tready, "valid", 3 + levels, reset=True)
        admit(m, self, completes=1, valid=valid, result=Cat(score, score > 0) if model.classifies else score)
        return m

    def _leaf(self, m: Module, name: str, tree: Split | int) -> Term:
        routes, leaves = zip(*_paths(tree, ()), strict=True)
        paths = Signal(len(routes), name=f"{name}_paths", reset_less=True)
        m.d.sync += paths.eq(Cat(Cat(1, (self._goes(m, *turn) for turn in route)).all() for route in routes))
        value = Signal(range(min(*leaves, 0), max(*leaves, 1) + 1), name=f"{name}_leaf", reset_less=True)
        masks = (sum((leaf >> bit & 1) << n for n, leaf in enumerate(leaves)) for bit in range(len(value)))
        m.d.sync += value.eq(Cat((paths & mask).any() for mask in masks))
        return Term(value, min(leaves), max(leaves))

    def _goes(self, m: Module, comparison: tuple[int, int], left: bool) -> Any:
        if comparison not in self._comparisons:
            feature, threshold = comparison
            value = self.inputs[0].tdata.word_select(feature, self._model.input_bits).as_signed()
            self._comparisons[comparison] = delayed(m, value <= threshold, f"comparison_{len(self._comparisons)}")
        return self._comparisons[comparison] if left else ~self._comparisons[comparison]


def _paths(node: Split | int, route: tuple[Turn, ...]) -> Iterator[tuple[tuple[Turn, ...], int]]:
    if isinstance(node, int):
        yield route, node
    else:
        for child, left in ((node.left, True), (node.right, False)):
            yield from _paths(child, (*route, ((node.feature, node.threshold), left)))

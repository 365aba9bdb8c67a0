"""Compares entries of PyTorch's OpInfo database on the device with the CPU, as its own `test_compare_cpu` does.

It runs in PyTorch's environment, for `pytorch_suite.py`, and appends to that script's journal. The argument is JSON:
the journal, the tests to run (or null, to list them all), a deadline and a time limit.
"""

import faulthandler
import itertools
import json
import os
import sys
import time
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

SAMPLED = {"float16": 0, "bfloat16": 4, "int64": 8, "gradient": 12}
STRIDE = 16
"""A sampled kind takes one entry in `STRIDE`, starting at its offset in `SAMPLED`."""
TOLERANCES = {"float16": 1e-2, "bfloat16": 6e-2, "int64": 1e-3, "float32": 1e-3, "gradient": 1e-3}
"""Relative and absolute. Integer results must be equal."""


def dtype_of(kind):
    return torch.float32 if kind == "gradient" else getattr(torch, kind)


def all_tests():
    for kind in TOLERANCES:
        entries = [op for op in op_db if op.supports_dtype(dtype_of(kind), "cuda")]
        entries = [op for op in entries if kind != "gradient" or op.supports_autograd]
        for op in entries[SAMPLED[kind] :: STRIDE] if kind in SAMPLED else entries:
            yield f"{kind}::{op.full_name}", (op, kind)


def may_differ(op):
    """PyTorch marks the entries whose results are random, unset or not unique."""
    operator = getattr(torch.ops.aten, op.name, None)
    tags = [tag for name in operator.overloads() for tag in getattr(operator, name).tags] if operator else []
    tests = [getattr(each, "test_name", None) for each in op.decorators]
    return "test_compare_cpu" in tests or torch.Tag.nondeterministic_seeded in tags


def samples(op, kind):
    """Of the first twelve, the first and the two largest."""

    def size(sample):
        return sum(each.numel() for each in tensors((sample.input, sample.args)))

    def made_on(device):
        first, *others = itertools.islice(op.sample_inputs(device, dtype_of(kind), kind == "gradient"), 12)
        return [first, *sorted(others, key=size)[-2:]]

    try:
        return made_on("cuda:0")
    except RuntimeError:  # making a sample may need a factorisation that the operator itself does not
        found = made_on("cpu")
        for each in found:
            each.input, each.args, each.kwargs = moved((each.input, each.args, each.kwargs), "cuda")
        return found


def tensors(tree):
    return [each for each in tree_leaves(tree) if isinstance(each, torch.Tensor)]


def moved(tree, device):
    def move(value):
        if isinstance(value, torch.Tensor):
            return value.detach().to(device).requires_grad_(value.requires_grad)
        return device if isinstance(value, str | torch.device) and str(value).startswith("cuda") else value

    return tree_map(move, tree)


def evaluate(op, kind, sample, arguments):
    first, others, named = arguments
    result = sample.output_process_fn_grad(op(first, *others, **named))
    if kind != "gradient":
        return result
    outputs = [each for each in tensors(result) if each.requires_grad]
    inputs = [each for each in tensors(arguments) if each.requires_grad]
    weights = [torch.linspace(1, 2, each.numel()).reshape(each.shape).to(each) for each in outputs]
    return torch.autograd.grad(outputs, inputs, weights, allow_unused=True) if outputs else ()


def compare(op, kind):
    """Whether there was anything to compare."""
    compared = False
    for sample in samples(op, kind):
        arguments = sample.input, sample.args, sample.kwargs
        copies = moved(arguments, "cpu")
        found = moved(evaluate(op, kind, sample, arguments), "cpu")
        try:
            expected, compared = evaluate(op, kind, sample, copies), True
        except RuntimeError:  # some arguments are only for CUDA
            continue
        for got, want in zip(tree_leaves(found), tree_leaves(expected), strict=True):
            if isinstance(want, torch.Tensor | float | complex):
                is_exact = isinstance(want, torch.Tensor) and not (want.is_floating_point() or want.is_complex())
                tolerance = 0 if is_exact else TOLERANCES[kind]
                torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)
            else:
                assert got == want, f"{got} is not {want}"
    return compared


def main(journal, tests, deadline, limit_seconds):
    def note(test, outcome, detail=""):
        with open(journal, "a") as file:
            print(json.dumps({"test": test, "outcome": outcome, "detail": detail}), file=file)

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    known = dict(all_tests())
    for test in known if tests is None else ():
        op, kind = known[test]
        note(test, "waiting" if op.supports_dtype(dtype_of(kind), "cpu") else "only on CUDA")
    for test in tests or ():
        if time.time() > deadline:
            return
        note(test, "crashed")
        faulthandler.dump_traceback_later(limit_seconds, exit=True)
        said_bytes = os.fstat(2).st_size
        torch.manual_seed(1)
        try:
            note(test, "passed" if compare(*known[test]) else "only on CUDA")
        except Exception as error:
            differs = "may differ" if may_differ(known[test][0]) else "differs"
            with open("/proc/self/fd/2", errors="replace") as said:  # the suite makes it a file
                said.seek(said_bytes)
                note(test, differs if isinstance(error, AssertionError) else "raised", f"{said.read()}{error!r:.600}")
            torch.cuda.synchronize()  # a sticky error ends this process


main(**json.loads(sys.argv[1]))

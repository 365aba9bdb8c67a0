"""What is fuzzed. Each module has three functions:

- `example(chance)` makes an input that is valid, or nearly;
- `mutate(data, chance)` changes any input a little;
- `accepts(data)` gives it to the product, and returns False for a clear refusal. Any exception is a finding.
"""

import importlib

NAMES = ("ptx", "fatbin", "elf", "socket", "bit", "engine", "onnx", "core")


def load(name):
    return importlib.import_module(f"{__name__}.{name}")

"""The JSON that describes a slot's core, as far as the generator's model."""

import json

from baikal.errors import BaikalError
from baikal.tools import cores
from tests.fuzz import mutations
from tests.fuzz.files import file_with

mutate = mutations.damaged_json

_SAMPLES = [json.loads(path.read_bytes()) for path in sorted((cores.GENERATORS / "models").glob("*.json"))]


def example(chance):
    sample = chance.choice(_SAMPLES)
    return json.dumps(sample | {"trees": sample["trees"][:6]} if "trees" in sample else sample).encode()


def accepts(data):
    with file_with(data) as path:
        try:
            return bool(cores.model(str(path)))
        except BaikalError as error:
            assert str(error)
            return False

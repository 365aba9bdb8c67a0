"""Vivado's .bit files."""

from baikal.boards.zynqmp import firmware
from baikal.errors import BaikalError
from tests.boards.support import bit_file
from tests.fuzz import mutations

mutate = mutations.damaged


def example(chance):
    return bit_file(chance.randbytes(4 * chance.randrange(16)))


def accepts(data):
    try:
        converted = firmware.to_bin(data)
    except BaikalError:
        return False
    payload = b"".join(converted[start : start + 4][::-1] for start in range(0, len(converted), 4))
    assert data.endswith(b"e" + len(payload).to_bytes(4) + payload)
    return True

"""The damage that any format can suffer."""

import json

MAX_BYTES = 1 << 16
"""Of an input."""

EDGES = (0, 1, 2, 3, 4, 8, 16, 31, 32, 64, 255, 256, 1024, 4096, 65535, 1 << 20, 1 << 30, 1 << 31, (1 << 32) - 1)
EDGES += (1 << 32, 1 << 40, 1 << 63, (1 << 64) - 1)
_ODD_VALUES = (None, True, 0.5, float("nan"), 1e999, 10**400, "", "1", "object", "U4", "\x1b\0\ud800", [], {})


def span(length, chance):
    start = chance.randrange(length + 1)
    return slice(start, start + chance.choice([1, 1, 2, 3, 4, 8, 16, 64, 200]))


def repeated(items, chance):
    """Repeats a part many times: deep nesting, long lists, and whatever takes more than linear time."""
    part = span(len(items), chance)
    times = chance.choice([1, 2, 10, 100, 1000, MAX_BYTES // 4 // (part.stop - part.start)])
    return items[: part.start] + items[part] * min(times, MAX_BYTES // (part.stop - part.start)) + items[part.start :]


def damaged(data, chance):
    """One change to binary data, most often to something like a size or an offset."""
    match chance.randrange(8):
        case 0:
            return repeated(data, chance)
        case 1:
            return data[: chance.randrange(len(data) + 1)]
        case 2:
            part = span(len(data), chance)
            return data[: part.start] + data[span(len(data), chance)] + data[part.stop :]
    size = chance.choice([1, 2, 4, 4, 8])
    start = chance.randrange(len(data) + 1) // size * size
    old = int.from_bytes(data[start : start + size], "little")
    new = chance.choice([chance.choice(EDGES), chance.getrandbits(64), old + chance.randint(-8, 8), len(data) - start])
    return data[:start] + (new % (1 << 8 * size)).to_bytes(size, "little") + data[start + size :]


def damaged_json(data, chance):
    """One value changes, to another of any type, or goes. What is not JSON suffers as binary data does."""
    try:
        holder = [json.loads(data)]
    except (ValueError, RecursionError):
        return damaged(data, chance)
    if chance.random() < 0.1:
        return damaged(data, chance)
    parent, key = holder, 0
    while isinstance(value := parent[key], list | dict) and value and chance.random() < 0.9:
        parent, key = value, chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if parent is not holder and chance.random() < 0.1:
        del parent[key]
    else:
        numbers = [chance.choice(EDGES), -chance.choice(EDGES), chance.randint(-2, 40)] * 3
        parent[key] = chance.choice([*numbers, *_ODD_VALUES, [value], [value] * 70])
    return json.dumps(holder[0]).encode()

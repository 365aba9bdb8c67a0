import itertools
import random

from baikal.driver.allocator import Allocator


def test_blocks_are_aligned_and_apart_and_all_comes_back():
    chance = random.Random(1)
    allocator, held, refusals = Allocator(768, 1 << 18, 256), {}, 0
    for _ in range(3000):
        if held and chance.random() < 0.45:
            start = chance.choice(list(held))
            del held[start]
            allocator.free(start)
            continue
        size, alignment = chance.randrange(1, 9000), chance.choice([1, 256, 4096])
        if (start := allocator.allocate(size, alignment)) is None:
            refusals += 1
            continue
        assert start % max(alignment, 256) == 0
        assert start not in held
        held[start] = start + size
        edges = [768, *itertools.chain.from_iterable(sorted(held.items())), 768 + (1 << 18)]
        assert edges == sorted(edges)
    assert refusals
    for start in held:
        allocator.free(start)
    assert allocator.free_bytes == 1 << 18
    assert allocator.allocate(1 << 18) == 768

"""The counting model's caches, against a plain MESI model that has no versions and no permits."""

import ctypes
import random
from collections import defaultdict

import pytest
from support import PROGRAMS, PROJECT, build

from hwcount.kernel.shared.count_kinds import KINDS

READ, WRITE, UPDATE = 1, 2, 3


class Cache:
    """An invalidated line keeps its place until it is pushed out."""

    def __init__(self, sets, ways):
        self.sets, self.ways = [{} for _ in range(sets)], ways

    def set_of(self, line):
        return self.sets[line % len(self.sets)]

    def use(self, line):
        lines = self.set_of(line)
        was_valid = lines.pop(line, False)
        lines[line] = True
        if len(lines) > self.ways:
            del lines[next(iter(lines))]
        return was_valid

    def invalidate(self, line):
        if line in self.set_of(line):
            self.set_of(line)[line] = False


class Reference:
    def __init__(self, l1, l2, count):
        self.cores = [(Cache(*l1), Cache(*l2)) for _ in range(count)]
        self.states = defaultdict(lambda: "I")

    def access(self, number, line, op):
        l1, l2 = own = self.cores[number]
        way = "load" if op & READ else "store"
        events = set()
        if not l1.use(line):
            events.add(f"l1_{way}_misses")
            if not l2.use(line):
                events.add(f"l2_{way}_misses")
        is_held = f"l2_{way}_misses" not in events
        others = [cache for core in self.cores if core is not own for cache in core]
        is_elsewhere = any(cache.set_of(line).get(line) for cache in others)
        state = self.states[line]
        is_modified_elsewhere = is_elsewhere and state == "M"
        if is_elsewhere and state in "EM":
            events |= {"transfers", "snoops"}
        if is_modified_elsewhere and op & READ:
            events.add("loads_of_modified")
        if op & WRITE:
            if not (is_held and state in "EM"):
                events.add("ownership_requests")
                events |= {"upgrades"} if is_held else set()
                events |= set() if is_modified_elsewhere else {"clean_requests"}
                events |= {"invalidations", "snoops"} if is_elsewhere else set()
            for cache in others:
                cache.invalidate(line)
            self.states[line] = "M"
        elif not is_held:  # a shared line stays so, since nothing reports that it was evicted
            self.states[line] = "S" if is_elsewhere or state == "S" else "E"
        return events


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    csrc = PROJECT / "csrc"
    sources = [*csrc.glob("counts/*.c"), csrc / "common/profiler.c"]
    flags = ["-O1", "-shared", "-fPIC", f"-I{csrc}/counts", "-fsanitize=undefined"]
    output = tmp_path_factory.mktemp("counting") / "model.so"
    return ctypes.CDLL(build(PROGRAMS / "modelled/cache_driver.c", output, *flags, *sources))


@pytest.mark.parametrize(
    ("l1", "l2", "cores"),
    [
        ((4, 2), (8, 4), 1),
        ((4, 2), (8, 4), 2),
        ((3, 2), (5, 3), 4),
        ((1, 4), (1, 3), 3),
        ((2, 1), (4, 4), 60),  # more than the directory has bits for
    ],
)
def test_each_access_has_the_events_of_the_plain_model(model, l1, l2, cores):
    chance = random.Random(cores)
    reference = Reference(l1, l2, cores)
    model.begin(*l1, *l2, cores)
    seen = set()
    for step in range(8000):
        core = chance.randrange(cores)
        line = 1 + chance.randrange(chance.choice([3, 12, 80]))
        op = chance.choice([READ, READ, READ, WRITE, UPDATE])
        bits = model.access_line(core, line, op)
        events = {kind for number, kind in enumerate(KINDS) if bits >> number & 1}
        assert events == reference.access(core, line, op), (step, core, line, op)
        seen |= events
    assert len(seen) == (11 if cores > 1 else 6)

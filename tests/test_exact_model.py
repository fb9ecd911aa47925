"""The C model, under the sanitizers, against a plain one on random traces and from real threads."""

import os
import random
from collections import Counter, OrderedDict, defaultdict
from contextlib import closing

import pytest
from support import PROGRAMS, TESTS, build, run

from hwcount.analysis.classify.exact import COUNTS
from hwcount.kernel.shared.arena import VARIABLE, Arena, Kind

FREE, READ, WRITE, UPDATE, END = range(5)


class Reference:
    def __init__(self, line_size, cache_size, ways):
        self.line_size, self.ways, self.capacity = line_size, ways, cache_size // line_size
        self.counts = Counter()
        self.held, self.lost = defaultdict(dict), defaultdict(dict)  # line: thread: bytes
        self.evicted, self.pending = set(), {}
        self.caches = defaultdict(OrderedDict)

    def use_cache(self, key, line, capacity):
        """Returns whether it was there, and what it pushed out."""
        cache = self.caches[key]
        present, cache[line] = cache.pop(line, False), True
        return present, cache.popitem(last=False)[0] if len(cache) > capacity else None

    def touch(self, thread, ip, line, used, op):
        in_full_cache = False
        if self.capacity:
            in_full_cache, _ = self.use_cache((thread,), line, self.capacity)
            _, victim = self.use_cache(
                (thread, line % (self.capacity // self.ways)), line, self.ways
            )
            if self.held[victim].pop(thread, None) is not None:
                self.evicted.add((thread, victim))
        if thread not in self.held[line]:
            stale = self.lost[line].pop(thread, None)
            self.pending[thread, line] = (ip, stale or set())
            evicted = "conflict" if in_full_cache else "capacity"
            self.counts[
                ip, "false" if stale else evicted if (thread, line) in self.evicted else "cold"
            ] += 1
            self.evicted.discard((thread, line))
            self.held[line][thread] = set()
        missed_at, stale = self.pending[thread, line]
        if stale & used:
            self.counts.update({(missed_at, "false"): -1, (missed_at, "true"): 1})
            stale.clear()
        self.held[line][thread] |= used
        if op & WRITE:
            others = {t: self.held[line].pop(t) for t in list(self.held[line]) if t != thread}
            if others:
                self.counts[
                    ip, f"{any(used & b for b in others.values())}_invalidations".lower()
                ] += 1
            self.lost[line] |= {other: set() for other in others}
            for stale in self.lost[line].values():
                stale |= used

    def run(self, thread, ip, address, size, op):
        by_line = defaultdict(set)
        for byte in range(address, address + size):
            by_line[byte // self.line_size].add(byte)
        if op == END:
            for holders in (*self.held.values(), *self.lost.values()):
                holders.pop(thread, None)
            self.evicted = {pair for pair in self.evicted if pair[0] != thread}
            self.caches = defaultdict(
                OrderedDict, {k: c for k, c in self.caches.items() if k[0] != thread}
            )
        elif op == FREE:
            for line in by_line:
                self.held[line], self.lost[line] = {}, {}
            self.evicted = {pair for pair in self.evicted if pair[1] not in by_line}
        else:
            self.counts[ip, "accesses"] += -(-size // self.line_size)
            for line, used in by_line.items():
                self.touch(thread, ip, line, used, op)


def random_trace(generator, line_size):
    threads, span = generator.choice((2, 3, 70)), generator.choice((1, 4, 40)) * line_size
    for _ in range(4000):
        op = generator.choices(range(5), (1, 150, 50, 20, 1))[0]
        address = (1 << 30) - span // 2 + generator.randrange(span)  # across two pages
        size = generator.choice((1, 1, 2, 4, 8, 8, 16, 3, 200))
        if op == FREE:
            address, size = address // line_size * line_size, 2 * line_size
        elif generator.random() < 0.7:
            address -= address % size
        # A thread keeps its turn for a while, so that lines are held long enough to be reused.
        if _ == 0 or generator.random() < 0.3:
            thread = generator.randrange(threads)
        yield thread, 0x1000 + 4096 * generator.randrange(9), address, size, op


def build_with_model(name, folder, *flags):
    csrc = TESTS.parent / "csrc"
    sources = [*csrc.glob("exact/*.c"), csrc / "common/remote_heap.c", csrc / "common/profiler.c"]
    return build(PROGRAMS / f"{name}.c", folder / name, "-O1", f"-I{csrc}/exact", *flags, *sources)


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    flags = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-Wl,--wrap=mmap"]
    return build_with_model("replay_trace", tmp_path_factory.mktemp("model"), *flags)


def feed(replay, arena, trace, *arguments):
    text = "\n".join(" ".join(map(str, step)) for step in trace)
    run(replay, *arguments, input=text, env=os.environ | {VARIABLE: arena.path})


@pytest.mark.parametrize(
    "shape",
    [(64, 0, 0), (16, 0, 0), (128, 0, 0), (256, 0, 0), (64, 512, 2), (128, 1536, 4), (32, 128, 4)],
)
@pytest.mark.parametrize("seed", range(8))
def test_against_the_reference(replay, shape, seed):
    trace, reference = list(random_trace(random.Random(seed), shape[0])), Reference(*shape)
    for step in trace:
        reference.run(*step)
    with closing(Arena(*shape)) as arena:
        feed(replay, arena, trace)
        records = arena.records()
    counts, sharing = Counter(), Counter()
    for totals, kind, names in ((counts, Kind.SITES, COUNTS), (sharing, Kind.MISSES, COUNTS[4:])):
        for record in records[kind]:
            totals.update({(int(record["ip"]), name): int(record[name]) for name in names})
    assert +counts == +reference.counts
    assert +sharing == {key: count for key, count in (+counts).items() if key[1] in COUNTS[4:]}
    lines = sum(
        (a + size - 1) // shape[0] - a // shape[0] + 1 for _, _, a, size, op in trace if op % 4
    )
    assert records[Kind.ACTIVITY]["reads"].sum() + records[Kind.ACTIVITY]["writes"].sum() == lines


def demanding_trace():
    """Two threads fight over far-apart pages, so that every kind of memory is needed again."""
    for page in range(300):
        for thread in (0, 1, 0):
            yield thread, 0x1000 + 8 * page, (1 + page // 150 << 32) + 4096 * page, 8, WRITE
    yield from [(0, 0, 1 << 32, 64, FREE), (0, 0, 0, 1, END), (2, 0x1000, 1 << 32, 8, READ)]


@pytest.mark.parametrize("shape", [(64, 0, 0), (64, 512, 2)])
@pytest.mark.parametrize("short_of", ["arena", "private memory"])
def test_running_out_at_any_point_stops_the_counting_and_is_flagged(replay, shape, short_of):
    trace = list(demanding_trace())
    for allowed in range(100):
        with closing(Arena(*shape)) as arena:
            if short_of == "arena":
                os.truncate(arena.path, (1 + allowed) << 16)
                feed(replay, arena, trace)
            else:
                feed(replay, arena, trace, allowed)
            gaps = arena.gaps()
            if not (gaps.filled_bytes or gaps.memory_refused):
                counted = arena.records()[Kind.SITES]["accesses"].sum()
                break
        assert gaps.memory_refused == (short_of == "private memory")
    assert allowed >= 8 and counted == len(trace) - 2


@pytest.fixture(scope="module", params=["-fsanitize=thread", "-O2"])
def racing(request, tmp_path_factory):
    """The sanitizer finds plain accesses. Updates that get lost show better at full speed."""
    program = build_with_model("racing_threads", tmp_path_factory.mktemp("model"), request.param)
    return program, 10_000 if "sanitize" in request.param else 200_000


@pytest.mark.parametrize(
    "shape", [(64, 0, 0), (16, 0, 0), (256, 0, 0), (64, 128, 1), (32, 128, 2), (128, 512, 2)]
)
def test_real_threads_leave_the_model_coherent(racing, shape):
    program, steps = racing
    with closing(Arena(*shape)) as arena:
        environment = os.environ | {VARIABLE: arena.path, "TSAN_OPTIONS": "halt_on_error=1"}
        made = int(run(program, steps, env=environment).stdout)
        records = arena.records()
    sites, misses = records[Kind.SITES], records[Kind.MISSES]
    assert sites["accesses"].sum() == made > steps
    for name in COUNTS[4:]:
        assert sites[name].sum() == misses[name].sum()
    assert (sites["capacity"].sum() > 0) == bool(shape[1])

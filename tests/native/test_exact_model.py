"""The C model, under the sanitizers, against a plain one on random traces and from real threads."""

import os
import random
from collections import Counter
from contextlib import closing
from functools import cache
from typing import NamedTuple

import pytest
from reference_model import ACCESSES, END, FREE, READ, UPDATE, WRITE, ReferenceModel, Step
from support import PROGRAMS, PROJECT, build, run, slow_unless

from hwcount.kernel._native import lib
from hwcount.kernel.shared.arena import VARIABLE, Arena, Kind

CSRC = PROJECT / "csrc"
SHARING_COUNTS = ("false", "true", "false_invalidations", "true_invalidations")
ALL_COUNTS = ("accesses", "cold", "capacity", "conflict", *SHARING_COUNTS)
OP_WEIGHTS = {FREE: 1, READ: 150, WRITE: 50, UPDATE: 20, END: 1}


class Shape(NamedTuple):
    line_size: int
    cache_size: int = 0
    ways: int = 0


def build_with_model(name, folder, *flags):
    sources = [*CSRC.glob("exact/*.c"), *CSRC.glob("callbacks/*.c")]
    sources += [CSRC / f"common/{name}.c" for name in ("maps_file", "profiler", "remote_heap")]
    return build(PROGRAMS / f"{name}.c", folder / name, f"-I{CSRC}/callbacks", *flags, *sources)


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    flags = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-Wl,--wrap=mmap"]
    return build_with_model("replay_trace", tmp_path_factory.mktemp("model"), *flags)


def feed(replay, arena, trace, *arguments):
    text = "\n".join(" ".join(map(str, step)) for step in trace)
    run(replay, *arguments, input=text, env=os.environ | {VARIABLE: arena.path})


def random_trace(generator, line_size):
    thread_count = generator.choice((2, 3, 70))
    span = generator.choice((1, 4, 40)) * line_size
    thread = None
    for _ in range(4000):
        (op,) = generator.choices(list(OP_WEIGHTS), OP_WEIGHTS.values())
        address = (1 << 30) - span // 2 + generator.randrange(span)  # across two pages
        size = generator.choice((1, 1, 2, 4, 8, 8, 16, 3, 200))
        if op == FREE:
            address -= address % line_size
            size = 2 * line_size
        elif generator.random() < 0.7:
            address -= address % size
        # A thread keeps its turn for a while, so that lines are held long enough to be reused.
        if thread is None or generator.random() < 0.3:
            thread = generator.randrange(thread_count)
        ip = 0x1000 + 4096 * generator.randrange(9)
        yield Step(thread, ip, address, size, op)


def totals_by_instruction(records, names):
    """Returns the totals that are above 0."""
    totals = Counter()
    for name in names:
        for ip, count in records[["ip", name]].tolist():
            totals[ip, name] += count
    return +totals


def without_estimates(totals):
    """Returns the totals, with the classes merged that the model tells apart by an estimate."""
    merged_with = {"conflict": "capacity", "true_invalidations": "false_invalidations"}
    merged = Counter()
    for (ip, name), count in totals.items():
        merged[ip, merged_with.get(name, name)] += count
    return +merged


def error_in(name, totals, reference):
    ips = {ip for ip, _ in reference.counts}
    return abs(sum(totals[ip, name] - reference.counts[ip, name] for ip in ips))


def lines_spanned(step, line_size):
    return (step.address + step.size - 1) // line_size - step.address // line_size + 1


@pytest.mark.parametrize(
    "shape",
    [
        Shape(64),
        Shape(16),
        Shape(128),
        Shape(256),
        Shape(64, 512, 2),
        Shape(128, 1536, 4),
        Shape(32, 128, 4),
    ],
)
# The quick seeds give 3 threads on 4 lines, 2 on 40, and 70 on 1.
@pytest.mark.parametrize("seed", [slow_unless(seed in (0, 1, 6), seed) for seed in range(8)])
def test_against_the_reference(replay, shape, seed):
    trace = list(random_trace(random.Random(seed), shape.line_size))
    reference = ReferenceModel(*shape)
    for step in trace:
        reference.run(step)
    with closing(Arena(*shape)) as arena:
        feed(replay, arena, trace)
        records = arena.records()

    totals = totals_by_instruction(records[Kind.SITES], ALL_COUNTS)
    if shape.line_size < lib.PERMIT_BYTES:  # such lines get no permits, so nothing is estimated
        assert totals == +reference.counts
    assert without_estimates(totals) == without_estimates(reference.counts)
    assert error_in("conflict", totals, reference) <= 0.02 * len(trace)
    assert error_in("true_invalidations", totals, reference) <= 0.005 * len(trace)
    sharing = totals_by_instruction(records[Kind.SITES], SHARING_COUNTS)
    assert totals_by_instruction(records[Kind.MISSES], SHARING_COUNTS) == sharing
    activity = records[Kind.ACTIVITY]
    lines = sum(lines_spanned(step, shape.line_size) for step in trace if step.op in ACCESSES)
    assert activity["reads"].sum() + activity["writes"].sum() == pytest.approx(lines, rel=0.07)


def test_a_quiet_line_gets_its_permit_back(tmp_path):
    program = build_with_model("permits_held", tmp_path)
    with closing(Arena(64)) as arena:
        printed = run(program, env=os.environ | {VARIABLE: arena.path}).stdout
    assert printed.splitlines() == [
        "filled by another: 1",
        "one false miss: 1",
        "fought over: 0",
        "quiet again: 1",
        "arrays of a power of two: 1",
    ]


def demanding_trace():
    """Two threads fight over far-apart pages, so that every kind of memory is needed again."""
    for page in range(300):
        far_apart_base = (1 + page // 150) << 32
        for thread in (0, 1, 0):
            yield Step(thread, 0x1000 + 8 * page, far_apart_base + 4096 * page, 8, WRITE)
    yield Step(0, 0, 1 << 32, 64, FREE)
    yield Step(0, 0, 0, 1, END)
    yield Step(2, 0x1000, 1 << 32, 8, READ)


@pytest.mark.parametrize("shape", [Shape(64), Shape(64, 512, 2)])
@pytest.mark.parametrize("short_of", ["arena", "private memory"])
def test_running_out_at_any_point_stops_the_counting_and_is_flagged(replay, shape, short_of):
    trace = list(demanding_trace())
    for allowed in range(100):
        with closing(Arena(*shape)) as arena:
            if short_of == "arena":
                os.truncate(arena.path, (1 + allowed) * lib.CHUNK_BYTES)
                feed(replay, arena, trace)
            else:
                feed(replay, arena, trace, allowed)
            gaps = arena.gaps()
            if not (gaps.filled_bytes or gaps.memory_refused):
                counted = arena.records()[Kind.SITES]["accesses"].sum()
                break
        assert gaps.memory_refused == (short_of == "private memory")
    assert allowed >= 8
    assert counted == sum(step.op in ACCESSES for step in trace)


@pytest.fixture(scope="module")
def racing_threads(tmp_path_factory):
    @cache
    def build_once(flag):
        return build_with_model("racing_threads", tmp_path_factory.mktemp("model"), "-O1", flag)

    return build_once


# The sanitizer finds plain accesses. Updates that get lost show better at full speed.
@pytest.mark.parametrize(
    ("flag", "steps"), [("-fsanitize=thread", 10_000), slow_unless(False, "-O2", 200_000)]
)
@pytest.mark.parametrize(
    "shape",
    [
        Shape(64),
        slow_unless(False, Shape(16)),
        slow_unless(False, Shape(256)),
        Shape(64, 128, 1),
        slow_unless(False, Shape(32, 128, 2)),
        Shape(128, 512, 2),
    ],
)
def test_real_threads_leave_the_model_coherent(racing_threads, flag, steps, shape):
    with closing(Arena(*shape)) as arena:
        environment = os.environ | {VARIABLE: arena.path, "TSAN_OPTIONS": "halt_on_error=1"}
        made = int(run(racing_threads(flag), steps, env=environment).stdout)
        records = arena.records()
    sites, misses = records[Kind.SITES], records[Kind.MISSES]
    assert sites["accesses"].sum() == made > steps
    for name in SHARING_COUNTS:
        assert sites[name].sum() == misses[name].sum()
    assert (sites["capacity"].sum() > 0) == bool(shape.cache_size)

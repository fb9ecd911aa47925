"""When the advice blames other variables on the object's cache line."""

from types import SimpleNamespace

import pytest

from hwcount.analysis.advice.wording import AdviceInput, advise
from hwcount.analysis.results import SharedObject


def access(field, op, tid, count):
    place = {"field": field, "address": 8 * tid, "size": 8, "function": "work", "file": "a.c"}
    return SimpleNamespace(kind="false", op=op, tids=[tid], count=count, **place)


@pytest.mark.parametrize(
    ("writers", "neighbour_misses", "words"),
    [
        ([1, 2], 2, "Each thread has its own element"),
        ([1, 2], 5000, "shares a cache line with other"),
        ([1], 2, "shares a cache line with other"),
    ],
)
def test_a_stray_miss_next_door_is_not_the_cause(writers, neighbour_misses, words):
    finding = AdviceInput(
        kind="false",
        object=SharedObject("global", "counts", type=None, allocated_at=None, allocation=[]),
        accesses=[access(f"counts[{tid}]", "update", tid, 10_000) for tid in writers],
        neighbours=[access("other", "read", 3, neighbour_misses)],
        line_size=64,
        interleaved=False,
        several_blocks=True,
        openmp=False,
        edit=None,
    )
    assert words in advise(finding)

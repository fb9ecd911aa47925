"""The count of line transfers, against a plain simulation."""

import numpy as np
import pytest

from hwcount.analysis.replay.trace import Trace, count_transfers


def simulate(trace, first_lines, last_lines):
    counts = np.zeros(len(first_lines))
    holders, written = {}, set()
    for use, actor, writes in zip(*trace, strict=True):
        for line in {first_lines[use], last_lines[use]}:
            before = holders.setdefault(line, {actor})
            if writes:
                counts[use] += before != {actor}
                holders[line] = {actor}
                written.add(line)
            else:
                counts[use] += actor not in before and line in written
                before.add(actor)
    return counts


@pytest.mark.parametrize("seed", range(5))
def test_transfers_are_those_of_a_simulation(seed):
    random = np.random.default_rng(seed)
    actors, writes = random.integers(4, size=40), random.random(40) < 0.3
    first_lines = random.integers(6, size=40)
    last_lines = first_lines + (random.random(40) < 0.2)
    order = random.integers(40, size=2000)
    trace = Trace(order, actors[order], writes[order])
    expected = simulate(trace, first_lines, last_lines)
    assert expected.sum() > 500
    assert count_transfers(trace, first_lines, last_lines).tolist() == expected.tolist()

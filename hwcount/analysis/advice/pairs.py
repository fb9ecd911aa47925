"""The two accesses on a cache line that an edit should move apart."""

import numpy as np

from hwcount._util.columns import number_rows
from hwcount.analysis.advice.edits import edit_for
from hwcount.analysis.classify.line_accesses import LineAccesses
from hwcount.analysis.classify.reasons import FALSE
from hwcount.analysis.group_sums import largest_first
from hwcount.analysis.views import View

_UNCHARGED_WEIGHT = 0.01  # so that uses with no charged sample rank by how often they were seen


def _falsely_sharing_pair(view: View, accesses: LineAccesses) -> LineAccesses | None:
    """Returns the busiest write and another thread's busiest use of other bytes, lower first."""
    weights = view.evidence.weights.counts[accesses.access] + _UNCHARGED_WEIGHT
    uses, firsts = number_rows(accesses.thread, accesses.first_byte, accesses.writes)
    ranked = accesses.take(firsts[largest_first(np.bincount(uses, weights))])
    ranked = ranked.take(view.classes.of_access[ranked.access] == FALSE)
    if not ranked.writes.any():
        return None
    write = int(ranked.writes.argmax())
    other_thread = ranked.thread != ranked.thread[write]
    contends = other_thread & (ranked.first_byte != ranked.first_byte[write])
    if not contends.any():
        return None
    pair = ranked.take(np.array([write, contends.argmax()]))
    return pair.take(np.argsort(pair.first_byte))


def edit_for_line(view: View, accesses: LineAccesses) -> str | None:
    """Returns the edit that ends the false sharing among these accesses, if the types tell one."""
    pair = _falsely_sharing_pair(view, accesses)
    if pair is None:
        return None
    recording = view.recording
    lower, upper = pair.access.tolist()
    storage = recording.object_of(lower).storage
    if storage == "global" and pair.object[0] != pair.object[1]:
        return None  # no change to a type moves two variables apart
    return edit_for(
        recording.catalogue.layouts,
        recording.steps(lower),
        recording.steps(upper),
        separate_instances=recording.instance_start(lower) != recording.instance_start(upper),
        on_heap=storage == "heap",
        line_size=view.line_size,
    )

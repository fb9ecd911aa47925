"""Recordings of the cache model, made up from its totals."""

from dataclasses import fields, replace

import numpy as np
from html_text import ParsedHtml
from synthetic import MS, own_line, recording, with_catalogue

from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.data.run import Thread
from hwcount.data.tables import InstructionTotals, MissRows, ModelCounts, RegionIntervals

CACHE = (32 << 10, 8)
SLOT_MS = 10
RUN_MS = 100


def _totals(rows):
    names = [field.name for field in fields(InstructionTotals)]
    return InstructionTotals(*(np.array([row.get(name, 0) for row in rows]) for name in names))


def modelled(totals, threads=((100, 100),), rebuilt=False, **run_details):
    """Each of `totals` has some columns of one row. Instruction n is on line n + 1.

    Each thread, a pid and a tid, reads a line of its own in every slot, with instruction 0.
    """
    capabilities = Capabilities(Evidence.MODEL_COUNTS, reports_by_calls=rebuilt)
    slots = list(range(0, RUN_MS * MS + 1, SLOT_MS * MS))
    details = {"source": "model", "capabilities": capabilities, "slots": slots, **run_details}
    made = recording(own_line, len(threads), RUN_MS, **details)
    slot_starts = made.samples.time // (SLOT_MS * MS) * (SLOT_MS * MS)
    samples = replace(made.samples, time=slot_starts.clip(0, slots[-2]))
    zeros = np.zeros(len(samples), np.int64)
    never = zeros.astype(bool)
    rows = MissRows(zeros, zeros, never, zeros, zeros + 5, zeros, zeros.astype("u8") + 1, never)

    (first,) = made.catalogue.code
    code = [
        replace(first, ip=first.ip + n, offset=n, frames=[first.frames[0]._replace(line=n + 1)])
        for n in range(max(row.get("code", 0) for row in totals) + 1)
    ]
    made = replace(made, samples=samples, model=ModelCounts(rows, _totals(totals)))
    return with_catalogue(made, code=code, threads=[Thread(*thread) for thread in threads])


def with_visits(made, pid=100, **visits_ms):
    """Returns the recording with a region for each keyword, which one main thread visits."""
    rows = [
        (region, pid, pid, round(start * MS), round(end * MS))
        for region, visits in enumerate(visits_ms.values())
        for start, end in visits
    ]
    made = with_catalogue(made, run=replace(made.catalogue.run, regions=list(visits_ms)))
    return replace(made, region_intervals=RegionIntervals(*np.array(rows).T))


def words(text):
    """Returns text without the line breaks and the padding that a width gave it."""
    return " ".join(text.split())


def page_words(profile):
    return words(" ".join(ParsedHtml(profile.to_html()).texts))

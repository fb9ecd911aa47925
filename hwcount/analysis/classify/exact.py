"""The exact source's counts, which need no judging."""

from dataclasses import fields

import numpy as np

from hwcount._util.columns import Column, number_rows
from hwcount.analysis.classify.line_accesses import each_line, routines_of, touches_of
from hwcount.analysis.classify.rules import FALSE, TRUE
from hwcount.analysis.results import MissTotals
from hwcount.analysis.verdict.shared_memory import shared_memory_doubts
from hwcount.data.doubts import Cause, Doubt
from hwcount.data.recording import Recording
from hwcount.data.tables import InstructionTotals, MissRows, ModelCounts

# A finding needs this many misses and invalidations, and this many for each access of the run.
MIN_MISSES = 200
MIN_RATE = 2e-4
_MIN_RETURNS = 2  # sharing misses for each line of an object
_TRUE_PART = 0.1
_MIN_OVERLAP = 0.25
COUNTS = [field.name for field in fields(InstructionTotals)[2:]]
SHARING_COUNTS = [name for name in COUNTS if name.startswith(("false", "true"))]


def classes_of(recording: Recording) -> Column:
    """A thread can lose a line again between a lock's first word and its second, which makes that
    miss false by the model's rule. Padding would not save it. So false sharing counts as true on
    bytes that several threads use, in a function that truly shares their line."""
    assert recording.model
    miss_rows = recording.model.miss_rows
    counts = miss_rows.misses + miss_rows.invalidations
    rows = np.flatnonzero(counts > 0)
    touches = touches_of(recording, rows, recording.catalogue.run.line_size)
    routines = routines_of(recording)
    visits, _ = number_rows(
        touches.memory, touches.line, routines[recording.accesses.code[touches.access]]
    )
    true, weights = miss_rows.true[touches.access], counts[touches.access]
    in_true_visit = np.bincount(visits, weights * true) >= _TRUE_PART * np.bincount(visits, weights)
    places, _ = number_rows(touches.memory, touches.line, touches.first)
    users = np.bincount(places[number_rows(places, touches.thread)[1]])
    classes = np.zeros(len(counts), np.uint8)
    classes[touches.access] = np.where(
        true | (in_true_visit[visits] & (users[places] > 1)), TRUE, FALSE
    )
    return classes


def is_handed_over(recording: Recording, number: int, rows: Column) -> bool:
    """A buffer that one thread fills and another then takes has moved, but was not fought over.
    `rows` is the object's sharing that is not repeated."""
    assert recording.model
    miss_rows = recording.model.miss_rows
    # A long sweep's misses are booked on a sample of its lines, so count those from all its use.
    in_object = np.flatnonzero(recording.blocks.object[recording.access_blocks] == number)
    touches = touches_of(recording, in_object, recording.catalogue.run.line_size)
    touches, _ = each_line(touches, miss_rows.lines[touches.access])
    lines, firsts = number_rows(touches.memory, touches.line)
    shared = np.bincount(lines, touches.thread != touches.thread[firsts][lines]) > 0
    count = int((shared & (np.bincount(lines, touches.writes) > 0)).sum())
    return int(miss_rows.misses[rows].sum()) < _MIN_RETURNS * count


class MissWeights:
    unit = share_of = "misses"

    def __init__(self, model: ModelCounts) -> None:
        self.counts, instruction_totals = (
            model.miss_rows.misses + model.miss_rows.invalidations,
            model.instruction_totals,
        )
        self.total = sum(
            int(getattr(instruction_totals, name).sum())
            for name in ("cold", "capacity", "conflict")
        )
        self._whole = self.total + int(self.counts.sum())
        self.total += int(model.miss_rows.misses.sum())
        self.least = max(MIN_MISSES, MIN_RATE * int(instruction_totals.accesses.sum()))

    def share(self, rows: Column) -> float:
        return int(self.counts[rows].sum()) / self._whole


def sharing_counts(miss_rows: MissRows) -> dict[str, Column]:
    false, true = ~miss_rows.true, miss_rows.true
    counts = (miss_rows.misses, miss_rows.invalidations)
    return dict(
        zip(SHARING_COUNTS, (c * kind for c in counts for kind in (false, true)), strict=True)
    )


def sharing_sites(recording: Recording, chosen: Column) -> InstructionTotals:
    """What these samples tell of their instructions."""
    assert recording.model
    samples, miss_rows = recording.samples.take(chosen), recording.model.miss_rows.take(chosen)
    none = np.zeros(len(samples), np.int64)
    uses = miss_rows.reads + miss_rows.writes
    return InstructionTotals(
        samples.thread, samples.code, uses, none, none, none, **sharing_counts(miss_rows)
    )


def known_counts(recording: Recording) -> list[str]:
    if recording.model and recording.model.only_sharing:
        return SHARING_COUNTS
    unknown = () if recording.catalogue.run.cache else ("capacity", "conflict")
    return [name for name in COUNTS if name not in unknown]


def counts_by_code(recording: Recording) -> dict[str, Column]:
    assert recording.model
    instruction_totals, totals = recording.model.instruction_totals, {}
    for name in known_counts(recording):
        totals[name] = np.zeros(len(recording.catalogue.code), np.int64)
        np.add.at(totals[name], instruction_totals.code, getattr(instruction_totals, name))
    return totals


def miss_totals(recording: Recording) -> MissTotals | None:
    if not recording.model:
        return None
    totals = {name: int(counts.sum()) for name, counts in counts_by_code(recording).items()}
    sharing, accesses = sum(totals[name] for name in SHARING_COUNTS), totals.get("accesses")
    return MissTotals(**totals, contention_rate=sharing / accesses if accesses else None)


def _overlap(recording: Recording) -> float:
    """Of the slots in which a started thread was at work, those with company on another CPU. The
    first thread alone may be a serial phase, and it meets the others at any start or join."""
    samples = recording.samples
    slots, _ = number_rows(samples.time)
    cpus, threads = (
        np.bincount(slots[number_rows(slots, c)[1]]) for c in (samples.cpu, samples.thread)
    )
    started = np.unique(slots[samples.thread != samples.thread.min()])
    return float(((cpus > 1) & (threads > 1))[started].mean())


def why_apart(recording: Recording) -> str:
    if recording.catalogue.run.cpus == 1:
        return "the program was allowed only one CPU"
    return "they took turns, or the other CPUs were busy"


def doubts_about(recording: Recording) -> list[Doubt]:
    samples = recording.samples
    if not len(samples):
        return [Doubt(Cause.TOO_FEW_SAMPLES, "No memory access was seen.")]
    assert recording.model
    # The missing company may be in another process, so this explains the doubts below.
    if doubts := shared_memory_doubts(recording, MissWeights(recording.model).least):
        return doubts
    if len(np.unique(samples.thread)) == 1:
        message = "Only one thread was seen, so there was nothing to share with."
        return [Doubt(Cause.NOT_PARALLEL, message)]
    if (overlap := _overlap(recording)) < _MIN_OVERLAP:
        how_often = "seldom" if overlap else "never"
        message = f"The threads {how_often} ran at the same time: {why_apart(recording)}."
        return [Doubt(Cause.NOT_PARALLEL, message)]
    return []

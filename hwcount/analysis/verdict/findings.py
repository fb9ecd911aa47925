"""Contended accesses, gathered by object."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

import numpy as np

from hwcount._util.columns import Column, groups, number_rows
from hwcount.analysis.advice.edits import edit_for
from hwcount.analysis.advice.wording import AdviceInput, advise
from hwcount.analysis.classify.folding import Pattern
from hwcount.analysis.classify.line_accesses import LineAccesses, touches_of
from hwcount.analysis.classify.rules import FALSE, TRUE
from hwcount.analysis.classify.sampled import Classes
from hwcount.analysis.results import ByteUse, Finding, Kind, LineMap, Location, SharedObject
from hwcount.analysis.verdict.accesses import describe_accesses
from hwcount.analysis.verdict.weights import Weights
from hwcount.data.code import users_frame
from hwcount.data.recording import Recording

MIXED_PART = 0.1
MAX_LISTED = 1000  # accesses, and lines, of one finding
_MAX_NEIGHBOURS = 50
_MAX_ALLOCATION_FRAMES = 4
# Details that need no exact count are taken from this many accesses, evenly spaced.
_ENOUGH_FOR_DETAILS = 200_000


def _commonest(values: Column) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def _thinned(rows: Column) -> Column:
    return rows[:: len(rows) // _ENOUGH_FOR_DETAILS + 1]


def kind_of(false: int, true: int) -> Kind:
    if min(false, true) >= MIXED_PART * (false + true):
        return "mixed"
    return "false" if false > true else "true"


class FindingMaker:
    def __init__(
        self, recording: Recording, classes: Classes, weights: Weights, line_size: int
    ) -> None:
        self.weights = weights
        self._recording, self._classes, self._line_size = recording, classes, line_size
        self._contended = np.flatnonzero(classes.of_access >= FALSE).astype(np.int32)
        self._touches = touches_of(recording, _thinned(self._contended), line_size)
        self._lines, _ = number_rows(self._touches.memory, self._touches.line)

    def _split_region(self, rows: Column) -> Iterator[Column]:
        """Nothing names the things in a region, so tell them apart by the code that uses them."""
        accesses = self._recording.accesses
        lines, _ = number_rows(accesses.address[rows] // np.uint64(self._line_size))
        uses, firsts = number_rows(lines, accesses.code[rows])
        by_weight = firsts[np.argsort(np.bincount(uses, self.weights.counts[rows]), kind="stable")]
        busiest_code = np.empty(lines.max() + 1, np.int32)
        busiest_code[lines[by_weight]] = accesses.code[rows[by_weight]]
        return (rows[part] for _, part in groups(busiest_code[lines]))

    def candidates(self) -> Iterator[tuple[int, Column, int]]:
        """Each contended object, with its accesses and the number of samples charged to them."""
        recording = self._recording
        objects = recording.blocks.object[recording.access_blocks[self._contended]]
        for number, part in groups(objects):
            whole = self._contended[part]
            split = recording.catalogue.objects[number].is_unnamed_area
            split &= number not in self._classes.interleavings
            for rows in self._split_region(whole) if split else [whole]:
                yield number, rows, int(self.weights.counts[rows].sum())

    def _object(self, number: int, blocks: Column) -> SharedObject:
        catalogue = self._recording.catalogue
        found, allocation, allocated_at = catalogue.objects[number], [], None
        if site := found.site:
            allocated_at = site.label
            frames = catalogue.frames(_commonest(self._recording.blocks.allocation[blocks])) or [
                site
            ]
            user = users_frame(frames)
            frames = [frames[user], *takewhile(lambda f: not f.library, frames[user + 1 :])]
            allocation = [Location(*frame[:3]) for frame in frames[:_MAX_ALLOCATION_FRAMES]]
        name, type_name = found.name, None
        if access_path := found.access_path:
            layout, sizes = (
                catalogue.layouts[access_path.layout],
                self._recording.blocks.size[blocks],
            )
            count = str(int(sizes[0]) // (layout.size or 1)) * bool((sizes == sizes[0]).all())
            name, type_name = (
                name or access_path.name,
                layout.name + f"[{count}]" * (access_path.kind == "elements"),
            )
        return SharedObject(found.storage, name, type_name, allocated_at, allocation)

    def _edit(self, busiest: LineAccesses) -> str | None:
        """For the busiest write on the line, and a rival's busiest use of other bytes."""
        recording, weights = self._recording, self.weights.counts[busiest.access] + 0.01
        uses, firsts = number_rows(busiest.thread, busiest.first, busiest.writes)
        ranked = busiest.take(firsts[np.argsort(-np.bincount(uses, weights), kind="stable")])
        ranked = ranked.take(self._classes.of_access[ranked.access] == FALSE)
        if not ranked.writes.any():
            return None
        one = int(ranked.writes.argmax())
        rivals = (ranked.thread != ranked.thread[one]) & (ranked.first != ranked.first[one])
        if not rivals.any():
            return None
        pair = sorted((one, int(rivals.argmax())), key=lambda row: ranked.first[row])
        lower, upper = (int(ranked.access[row]) for row in pair)
        if (
            ranked.object[pair[0]] != ranked.object[pair[1]]
            and recording.object_of(lower).storage == "global"
        ):
            return None
        apart = recording.instance_start(lower) != recording.instance_start(upper)
        on_heap = recording.object_of(lower).storage == "heap"
        steps = recording.steps(lower), recording.steps(upper)
        return edit_for(recording.catalogue.layouts, *steps, apart, on_heap, self._line_size)

    def _byte_uses(self, touches: LineAccesses) -> list[ByteUse]:
        uses = []
        for thread, rows in groups(touches.thread):
            own = touches.take(rows)
            own = own.take(number_rows(own.writes, own.first, own.last)[1])
            marks = ["."] * self._line_size
            for first, last, writes in zip(own.first, own.last, own.writes, strict=True):
                marks[first : last + 1] = ("W" if writes else "r") * (last + 1 - first)
            pid, tid = self._recording.catalogue.threads[thread]
            uses.append(ByteUse(pid, tid, "".join(marks)))
        return uses

    def _on_busiest_line(
        self, own: LineAccesses, period: int | None
    ) -> tuple[LineAccesses, int | None]:
        """The contended touches, of any object, on the line that best shows the finding."""
        if period:
            own = replace(own, line=own.line % period)
        accesses = self._recording.accesses
        lines, firsts = number_rows(own.memory, own.line)
        weights = np.bincount(lines, self.weights.counts[own.access])
        shows_both = np.bincount(lines, own.thread != own.thread[firsts][lines]) > 0
        row = firsts[(weights * np.where(shows_both, 10, 1)).argmax()]
        everyone = (
            own
            if period
            else LineAccesses.join([own, self._touches.take(self._touches.object != own.object[0])])
        )
        there = (everyone.memory == own.memory[row]) & (everyone.line == own.line[row])
        address = int(accesses.address[own.access[row]])
        straddled = address % self._line_size != int(own.first[row])
        start = (address // self._line_size + straddled) * self._line_size
        return everyone.take(there), None if period else int(start)

    def _neighbours(self, number: int, rows: Column) -> Column:
        touches = self._touches
        lines = self._lines[np.isin(touches.access, rows)]
        return np.unique(touches.access[np.isin(self._lines, lines) & (touches.object != number)])

    def _in_parallel_region(self, own: LineAccesses) -> bool:
        recording, catalogue = self._recording, self._recording.catalogue
        callers = catalogue.call_chains[_commonest(recording.samples.callers[own.sample])]
        code = [
            catalogue.code[n] for n in (_commonest(recording.accesses.code[own.access]), *callers)
        ]
        return any(instruction.openmp for instruction in code)

    def sharing_lines_with(self, number: int, rows: Column) -> Column:
        """All of an object's contended accesses to the lines of these."""
        recording, contended = self._recording, self._contended
        own = contended[recording.blocks.object[recording.access_blocks[contended]] == number]
        lines, some = (
            recording.accesses.address[r] // np.uint64(self._line_size) for r in (own, rows)
        )
        found: Column = own if number in self._classes.interleavings else own[np.isin(lines, some)]
        return found

    def finding(self, number: int, rows: Column, count: int) -> Finding:
        recording, classes, line_size = self._recording, self._classes.of_access, self._line_size
        counts = self.weights.counts
        true = int(counts[rows][classes[rows] == TRUE].sum())
        kind, spread = kind_of(count - true, true), self._classes.interleavings.get(number)
        period = spread.period if spread and spread.pattern is Pattern.PERIODIC else None
        starts = recording.accesses.address[rows] // np.uint64(line_size) * np.uint64(line_size)
        lines, line_counts = np.unique(starts, return_counts=True)
        accesses, access_count = describe_accesses(recording, classes, counts, rows, MAX_LISTED)
        others = self._neighbours(number, rows)
        neighbours, _ = describe_accesses(recording, classes, counts, others, _MAX_NEIGHBOURS)

        own = touches_of(recording, _thinned(rows), line_size)
        busiest, address = self._on_busiest_line(own, period)
        shared = self._object(number, recording.access_blocks[own.access])
        if shared.storage == "global" and recording.catalogue.objects[number].is_unnamed_area:
            shared = replace(shared, name=min(accesses, key=lambda access: access.address).field)
        situation = AdviceInput(
            kind=kind,
            object=shared,
            accesses=accesses,
            neighbours=neighbours,
            line_size=line_size,
            interleaved=spread is not None
            or (len(lines) > 2 and access_count > 2 * len(lines) > 16),
            several_blocks=len(
                np.unique(recording.blocks.address[recording.access_blocks[busiest.access]])
            )
            > 1,
            openmp=self._in_parallel_region(own),
            edit=self._edit(busiest),
        )
        return Finding(
            kind=kind,
            share=self.weights.share(rows),
            count=int(recording.model.miss_rows.misses[rows].sum()) if recording.model else count,
            object=shared,
            cache_lines=lines[np.argsort(-line_counts, kind="stable")[:MAX_LISTED]].tolist(),
            cache_line_count=len(lines),
            accesses=accesses,
            access_count=access_count,
            neighbours=neighbours,
            line_map=LineMap(address, self._byte_uses(busiest)),
            advice=advise(situation),
        )

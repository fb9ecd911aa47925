"""The paths of calls that led to some samples."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, number_rows
from hwcount.analysis.group_sums import largest_first
from hwcount.analysis.results import Stack, StackFrame
from hwcount.analysis.views import View
from hwcount.data.code import Frame, users_frame
from hwcount.data.recording import Catalogue

MAX_STACKS = 50
# Naming a path is slow, and a recursive program can have one for each sample.
_MAX_NAMED_PATHS = 2000
# Nothing of interest lies beyond these, even where no rule marks them as the outermost.
_ROOTS = {"main", "runtime.goexit", "runtime.goexit.abi0"}


class CallPath(NamedTuple):
    frames: tuple[Frame, ...]  # innermost first
    truncated: bool


class CallPaths:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._outermost = set(catalogue.outermost_code)

    def of(self, code: int, chain: int) -> CallPath:
        catalogue = self._catalogue
        frames = (*catalogue.code[code].frames, *catalogue.frames(chain))
        last = (code, *catalogue.call_chains[chain])[-1]
        is_whole = last in self._outermost or any(frame.function in _ROOTS for frame in frames)
        return CallPath(frames, truncated=not is_whole)


def caller_of(catalogue: Catalogue, code: int, chain: int) -> Frame | None:
    """Returns the user's call that led to an instruction's compiled function.

    Failing that, it returns the nearest call that was inlined, or else a library's.
    """
    for number in catalogue.call_chains[chain]:
        if own := [frame for frame in catalogue.code[number].frames if not frame.library]:
            return own[0]
    inlined = catalogue.code[code].frames
    outer = inlined[users_frame(inlined) + 1 :] + catalogue.frames(chain)
    return outer[users_frame(outer)] if outer else None


def stacks_of(view: View, rows: Column) -> list[Stack]:
    """Returns the main paths to these accesses, the largest first."""
    accesses, evidence = view.recording.accesses, view.evidence
    codes, chains = accesses.code[rows], evidence.known_callers[accesses.sample[rows]]
    numbers, firsts = number_rows(codes, chains)
    weights = np.bincount(numbers, evidence.weights.counts[rows])
    counts = np.bincount(numbers, evidence.counts_of(rows))
    if not weights.any():  # no sample was charged to them, though some showed them
        weights = np.bincount(numbers).astype(float)

    paths = CallPaths(view.recording.catalogue)
    path_weights: dict[CallPath, float] = defaultdict(float)
    path_counts = Counter[CallPath]()
    for number in largest_first(weights)[:_MAX_NAMED_PATHS]:
        if weights[number]:
            path = paths.of(codes[firsts[number]], chains[firsts[number]])
            path_weights[path] += float(weights[number])
            path_counts[path] += int(counts[number])
    total = float(weights.sum())
    return [
        Stack(
            count=path_counts[path],
            share=path_weights[path] / total,
            truncated=path.truncated,
            frames=[StackFrame(*frame) for frame in path.frames],
        )
        for path in sorted(path_weights, key=lambda path: -path_weights[path])[:MAX_STACKS]
    ]


def totals_by_path(view: View) -> dict[tuple[int, CallPath], Counter[str]]:
    """Returns the counts of each thread's number and path, by their names."""
    rows = view.evidence.counted_samples(view.classes)
    numbers, firsts = number_rows(rows.thread, rows.code, rows.callers)
    sums = {name: np.bincount(numbers, column).tolist() for name, column in rows.counts.items()}
    paths = CallPaths(view.recording.catalogue)
    totals: dict[tuple[int, CallPath], Counter[str]] = defaultdict(Counter)
    for number, row in enumerate(firsts.tolist()):
        key = int(rows.thread[row]), paths.of(rows.code[row], rows.callers[row])
        totals[key].update({name: int(column[number]) for name, column in sums.items()})
    return totals

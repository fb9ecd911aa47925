"""The advice for a finding, given how its threads meet."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from hwcount.analysis.advice.edits import BY_THREAD
from hwcount.analysis.replay.choice import Replay
from hwcount.analysis.results import Access, Kind, SharedObject
from hwcount.data.recording import Recording
from hwcount.symbols.demangling import FORTRAN_FILE

_LOCK_NAME = re.compile(r"mutex|(^|[\W_])(rw|spin_?|rd|wr|un|try)?lock|critical|sem_", re.I)
_WAIT_NAME = re.compile(r"barrier|cond_|futex", re.I)
_SUBSCRIPT = re.compile(r"\[[\d, ]+\]|\([-\d, ]+\)")
_USUAL_ELEMENT_BYTES = 8  # where the width of an access is unknown
_READ_MOSTLY_ONE_IN = 10  # data that is only read gets the advice if it has this much of the count
_STRAY_ONE_IN = 100  # neighbours with less of the count are only used now and then, as at the start


@dataclass(frozen=True)
class AdviceInput:
    recording: Recording
    replay: Replay
    kind: Kind
    object: SharedObject
    accesses: list[Access]
    neighbours: list[Access]
    line_size: int
    interleaved: bool
    several_blocks: bool  # on its busiest line
    openmp: bool
    edit: str | None  # where the types are known

    @property
    def edit_indexes_by_thread(self) -> bool:
        return BY_THREAD in (self.edit or "")


def _join_names(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    if len(distinct) < 3:
        return " and ".join(distinct)
    return f"{distinct[0]}, {distinct[1]} and others"


def _field_names(accesses: Iterable[Access]) -> str:
    fields = [access.field for access in accesses if access.field]
    return _join_names(f"the data at {name}" if name.startswith("+") else name for name in fields)


def _how_to_align(finding: AdviceInput) -> str:
    """Returns the end of a sentence about aligning: the edit if there is one, or else a hint."""
    if finding.edit:
        return f". {finding.edit}"
    file = finding.accesses[0].file or ""
    if FORTRAN_FILE.search(file):
        return " (with unused elements or components)."
    if file.endswith(".rs"):
        return f" (#[repr(align({finding.line_size}))])."
    return f" (alignas({finding.line_size}))."


def _read_only_accesses(accesses: list[Access], on_the_lines: list[Access]) -> list[Access]:
    """Returns the accesses to data that nobody writes.

    Data that only one thread reads is left out if that thread also writes on these lines, for then
    it simply has its own part of them.
    """
    writers: set[int] = set()
    written: set[int] = set()
    users: dict[int, set[int]] = defaultdict(set)
    for access in on_the_lines:
        users[access.address].update(access.tids)
        if access.op != "read":
            writers.update(access.tids)
            written.add(access.address)

    def is_read_only(address: int) -> bool:
        belongs_to_a_writer = len(users[address]) == 1 and users[address] <= writers
        return address not in written and not belongs_to_a_writer

    return [access for access in accesses if is_read_only(access.address)]


def _advise_on_interleaving(finding: AdviceInput, accesses: list[Access]) -> str:
    size = finding.line_size
    if finding.openmp:
        chunk = max(size // (accesses[0].size or _USUAL_ELEMENT_BYTES), 1)
        return (
            "Threads work on alternate elements. Change the OpenMP chunk: use schedule(static) "
            f"with no chunk size, or a large multiple of {chunk} iterations."
        )
    return (
        "Threads work on interleaved parts of the same lines. Give each one a contiguous chunk "
        f"of whole {size}-byte lines, or pad each thread's part to {size} bytes."
    )


def _advise_on_heap_blocks(finding: AdviceInput) -> str:
    how = finding.edit or "Use aligned_alloc, or let each thread allocate its own."
    return (
        "Separate heap blocks share a cache line. "
        f"Align and pad each to {finding.line_size} bytes. {how}"
    )


def _advise_on_read_mostly_data(finding: AdviceInput, accesses: list[Access]) -> str | None:
    on_the_lines = finding.accesses + finding.neighbours
    reads = _read_only_accesses(accesses, on_the_lines)
    read_count = sum(access.count for access in reads)
    if _READ_MOSTLY_ONE_IN * read_count < sum(access.count for access in accesses):
        return None
    written = _field_names(access for access in on_the_lines if access.op != "read")
    return (
        f"Split the read-mostly data off: reads of {_field_names(reads) or 'it'} miss whenever "
        f"another thread writes {written or 'next to it'}. Copy it to a local variable before "
        f"the loop, or move it to a cache line of its own{_how_to_align(finding)}"
    )


def _are_neighbours_to_blame(finding: AdviceInput, accesses: list[Access]) -> bool:
    """Returns False if several threads write the object itself, and its neighbours seldom miss."""
    writers = {tid for access in accesses if access.op != "read" for tid in access.tids}
    theirs = sum(access.count for access in finding.neighbours)
    are_strays = _STRAY_ONE_IN * theirs < sum(access.count for access in accesses)
    return bool(finding.neighbours) and not (len(writers) > 1 and are_strays)


def _advise_on_neighbours(finding: AdviceInput) -> str:
    return (
        f"It shares a cache line with {_field_names(finding.neighbours) or 'other data'}, which "
        f"another thread uses. Align and pad each to a line of its own{_how_to_align(finding)}"
    )


def _advise_on_own_parts(finding: AdviceInput, accesses: list[Access]) -> str:
    """For threads that each write their own element, or their own field, of one object."""
    fields = list(dict.fromkeys(access.field for access in accesses if access.field))
    subscripts = {tuple(_SUBSCRIPT.findall(field)) for field in fields}
    if len(subscripts) > 1:
        advice = "Each thread has its own element, but they lie on one cache line"
        if not finding.edit_indexes_by_thread:
            advice += f". Pad and align the element type to {finding.line_size} bytes"
    else:
        type_is_known = finding.object.type or finding.edit
        parts = _join_names(fields) if type_is_known and len(fields) > 1 else "their own bytes"
        advice = (
            f"Different threads write {parts} on one cache line. Pad what each thread writes, and "
            "align it to a line of its own"
        )
    advice += _how_to_align(finding)

    writes = [access for access in accesses if access.op != "read"]
    if any(not _LOCK_NAME.search(access.function) for access in writes):
        place = "a local variable, stored once at the end"
        if finding.openmp:
            place = "a reduction clause"
        advice += f" If these are running totals, accumulate locally instead, in {place}."
    return advice


def _advise_on_false_sharing(finding: AdviceInput, accesses: list[Access]) -> str:
    if finding.interleaved and not finding.several_blocks and not finding.edit_indexes_by_thread:
        return _advise_on_interleaving(finding, accesses)
    if finding.object.storage == "heap" and finding.several_blocks:
        return _advise_on_heap_blocks(finding)
    if advice := _advise_on_read_mostly_data(finding, accesses):
        return advice
    if finding.several_blocks and _are_neighbours_to_blame(finding, accesses):
        return _advise_on_neighbours(finding)
    return _advise_on_own_parts(finding, accesses)


def _advise_on_true_sharing(finding: AdviceInput, accesses: list[Access]) -> str:
    busiest = accesses[0]
    library_callers = busiest.callers[:-1]  # the last is the user's own function
    functions = " ".join([busiest.function, *(caller.function for caller in library_callers)])
    if _WAIT_NAME.search(functions):
        return "Threads wait for each other here. Balance their work, or synchronise less often."
    if _LOCK_NAME.search(functions) or _LOCK_NAME.search(busiest.field or ""):
        return "Take the lock less often: do more work for each time, or split it into several."
    if finding.openmp:
        return "Share less: accumulate locally or in a reduction clause, and combine at the end."
    return (
        "Share less: let each thread accumulate locally and combine the results at the end, "
        "or hand data over in larger batches."
    )


def advise(finding: AdviceInput) -> str:
    false = [access for access in finding.accesses if access.kind == "false"]
    true = [access for access in finding.accesses if access.kind == "true"]
    parts = []
    if false and finding.kind != "true":
        parts.append(_advise_on_false_sharing(finding, false))
    if true and finding.kind != "false":
        with_what = f" with {_field_names(true) or 'the rest'}" if parts else ""
        parts.append(f"Padding will not help{with_what}: the threads use the same bytes.")
        parts.append(_advise_on_true_sharing(finding, true))
    return " ".join(parts)

"""What to change, given how the threads meet."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from hwcount.analysis.advice.edits import BY_THREAD
from hwcount.analysis.results import Access, Kind, SharedObject
from hwcount.symbols.demangling import FORTRAN_FILE

_LOCK_FUNCTION = re.compile(r"mutex|(^|[\W_])(rw|spin_?|rd|wr|un|try)?lock|critical|sem_", re.I)
_WAIT_FUNCTION = re.compile(r"barrier|cond_|futex", re.I)
_SUBSCRIPT = re.compile(r"\[[\d, ]+\]|\([-\d, ]+\)")


@dataclass(frozen=True)
class AdviceInput:
    kind: Kind
    object: SharedObject
    accesses: list[Access]
    neighbours: list[Access]
    line_size: int
    interleaved: bool
    several_blocks: bool  # on its busiest line
    openmp: bool
    edit: str | None  # where the types are known


def _listed(names: Iterable[str | None]) -> str:
    distinct = list(dict.fromkeys(filter(None, names)))
    return (
        " and ".join(distinct) if len(distinct) < 3 else f"{distinct[0]}, {distinct[1]} and others"
    )


def _fields(accesses: Iterable[Access]) -> str:
    return _listed(
        f"the data at {a.field}" if a.field and a.field[0] == "+" else a.field for a in accesses
    )


def _alignment(situation: AdviceInput) -> str:
    size, file = situation.line_size, situation.accesses[0].file or ""
    if FORTRAN_FILE.search(file):
        return "with unused elements or components"
    return f"#[repr(align({size}))]" if file.endswith(".rs") else f"alignas({size})"


def _only_read(accesses: list[Access], everything: list[Access]) -> list[Access]:
    """By threads that write nothing there: one that does simply has its own part of the line."""
    writers = {tid for access in everything if access.op != "read" for tid in access.tids}
    written = {access.address for access in everything if access.op != "read"}
    readers: dict[int, set[int]] = {}
    for access in everything:
        readers.setdefault(access.address, set()).update(access.tids)
    return [
        access
        for access in accesses
        if access.address not in written
        and (len(readers[access.address]) > 1 or not readers[access.address] <= writers)
    ]


def _cure_for_interleaving(situation: AdviceInput, accesses: list[Access]) -> str:
    size = situation.line_size
    if situation.openmp:
        chunk = max(size // (accesses[0].size or 8), 1)
        return (
            "Threads work on alternate elements. Change the OpenMP chunk: use schedule(static) "
            f"with no chunk size, or a large multiple of {chunk} iterations."
        )
    return (
        "Threads work on interleaved parts of the same lines. Give each one a contiguous chunk "
        f"of whole {size}-byte lines, or pad each thread's part to {size} bytes."
    )


def _cure_for_false(situation: AdviceInput, accesses: list[Access]) -> str:
    size, storage = situation.line_size, situation.object.storage
    # The edit says how, in the place of a general hint.
    how = f". {situation.edit}" if situation.edit else f" ({_alignment(situation)})."
    by_thread = BY_THREAD in how
    if situation.interleaved and not situation.several_blocks and not by_thread:
        return _cure_for_interleaving(situation, accesses)
    if storage == "heap" and situation.several_blocks:
        hint = situation.edit or "Use aligned_alloc, or let each thread allocate its own."
        return (
            f"Separate heap blocks share a cache line. Align and pad each to {size} bytes. {hint}"
        )
    read = _only_read(accesses, situation.accesses + situation.neighbours)
    if 10 * sum(access.count for access in read) >= sum(access.count for access in accesses):
        written = _fields(a for a in situation.accesses + situation.neighbours if a.op != "read")
        return (
            f"Split the read-mostly data off: reads of {_fields(read) or 'it'} miss whenever "
            f"another thread writes {written or 'next to it'}. Copy it to a local variable before "
            f"the loop, or move it to a cache line of its own{how}"
        )
    if situation.neighbours and situation.several_blocks:
        return (
            f"It shares a cache line with {_fields(situation.neighbours) or 'other data'}, which "
            f"another thread uses. Align and pad each to a line of its own{how}"
        )
    local = "a reduction clause" if situation.openmp else "a local variable, stored once at the end"
    accumulates = any(a.op != "read" and not _LOCK_FUNCTION.search(a.function) for a in accesses)
    better = f" If these are running totals, accumulate locally instead, in {local}." * accumulates
    fields = list(dict.fromkeys(access.field for access in accesses if access.field))
    if len({tuple(_SUBSCRIPT.findall(field)) for field in fields}) > 1:
        pad = "" if by_thread else f". Pad and align the element type to {size} bytes"
        return f"Each thread has its own element, but they lie on one cache line{pad}{how}{better}"
    typed = situation.object.type or situation.edit
    parts = _listed(fields) if typed and len(fields) > 1 else "their own bytes"
    return (
        f"Different threads write {parts} on one cache line. Pad what each thread writes, and "
        f"align it to a line of its own{how}{better}"
    )


def _cure_for_true(situation: AdviceInput, accesses: list[Access]) -> str:
    busiest = accesses[0]
    names = " ".join([busiest.function, *(caller.function for caller in busiest.callers[:-1])])
    if _WAIT_FUNCTION.search(names):
        return "Threads wait for each other here. Balance their work, or synchronise less often."
    if _LOCK_FUNCTION.search(names) or _LOCK_FUNCTION.search(busiest.field or ""):
        return "Take the lock less often: do more work for each time, or split it into several."
    if situation.openmp:
        return "Share less: accumulate locally or in a reduction clause, and combine at the end."
    return (
        "Share less: let each thread accumulate locally and combine the results at the end, "
        "or hand data over in larger batches."
    )


def advise(situation: AdviceInput) -> str:
    false = [access for access in situation.accesses if access.kind == "false"]
    true = [access for access in situation.accesses if access.kind == "true"]
    parts = []
    if false and situation.kind != "true":
        parts.append(_cure_for_false(situation, false))
    if true and situation.kind != "false":
        where = f" with {_fields(true) or 'the rest'}" if parts else ""
        parts.append(f"Padding will not help{where}: the threads use the same bytes.")
        parts.append(_cure_for_true(situation, true))
    return " ".join(parts)

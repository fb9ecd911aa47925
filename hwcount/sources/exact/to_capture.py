"""The model's records as a capture.

A row of its samples stands for many accesses: either the true or the false sharing of one record,
or the use of some lines in one slot.
"""

import mmap
import os
from collections.abc import Mapping as Lookup
from contextlib import suppress
from dataclasses import dataclass, fields, replace

import numpy as np

from hwcount._util.columns import Column, Table, groups, number_rows
from hwcount.data.access_ops import READ, WRITE
from hwcount.data.run import Run, Thread
from hwcount.data.tables import (
    Accesses,
    InstructionTotals,
    MissRows,
    ModelCounts,
    RunIntervals,
    Samples,
)
from hwcount.decoding import host_architecture
from hwcount.kernel.shared.arena import Kind
from hwcount.process_map.address_spaces import Mapping, Processes, parse_mapping
from hwcount.process_map.allocation_stacks import AllocationStack, allocation_chains
from hwcount.process_map.capture import Capture
from hwcount.process_map.heap_blocks import HeapObservations
from hwcount.process_map.modules import ImageOpener, Modules
from hwcount.process_map.unwinding import Unwinder
from hwcount.sources.exact.shared_spaces import with_shared_spaces

_ONE_PAGE = np.uint64(mmap.PAGESIZE - 1)


@dataclass(frozen=True)
class _Rows(Table):
    thread: Column
    slot: Column
    cpu: Column
    ip: Column
    callers: Column
    address: Column
    size: Column
    op: Column
    era: Column


def _as_code(mapping: Mapping, ips: Column) -> Mapping | None:
    """The part of it that ran. QEMU maps code as plain data, which the kernel then merges with the
    rest of the file."""
    inside = ips[(ips >= mapping.start) & (ips < mapping.end)]
    if not len(inside):
        return None
    start, end = int(inside.min() & ~_ONE_PAGE), int(inside.max() | _ONE_PAGE) + 1
    offset, rights = mapping.offset + start - mapping.start, mapping.protection | mmap.PROT_EXEC
    return replace(mapping, start=start, end=end, offset=offset, protection=rights)


def _processes(records: Lookup[Kind, Column], ips: Column, owners: Column, start: int) -> Processes:
    """A space for each of the model's processes, in order, with its number for a pid."""
    processes, maps = Processes(), records[Kind.MAPS]
    lines, code = dict(groups(maps["process"])), dict(groups(owners))
    for number in range(records[Kind.THREADS]["process"].max(initial=0) + 1):
        space, ran = processes.begin(number, 0, []), np.unique(ips[code.get(number, [])])
        for text in dict.fromkeys(maps["text"][lines.get(number, [])].tolist()):
            with suppress(ValueError):
                mapping = replace(parse_mapping(os.fsdecode(text.partition(b"\0")[0])), birth=start)
                if mapping.executable or not mapping.shared:
                    space.add(mapping)
                if not mapping.executable and (part := _as_code(mapping, ran)):
                    space.mappings.append(part)
    return processes


def _sharing_rows(misses: Column) -> tuple[list[_Rows], list[MissRows]]:
    rows, miss_rows = [], []
    for kind in ("false", "true"):
        some = misses[(misses[kind] > 0) | (misses[f"{kind}_invalidations"] > 0)]
        rows.append(_Rows(*(some[field.name] for field in fields(_Rows))))
        none, true = np.zeros(len(some), np.int64), np.full(len(some), kind == "true")
        counts = (np.maximum(some[kind], 0), some[f"{kind}_invalidations"])
        no_use = (none, none, none.astype(np.uint64))
        miss_rows.append(MissRows(*counts, true, some["other"], *no_use, some["repeated"] != 0))
    return rows, miss_rows


def _activity_rows(used: Column, sites: Column) -> tuple[_Rows, MissRows]:
    """For speed, the model notes only the low half of an instruction's address."""

    def key(threads: Column, ips: Column) -> Column:
        keys: Column = threads.astype(np.uint64) << np.uint64(32) | ips.astype(np.uint32)
        return keys

    known = key(sites["thread"], sites["ip"])
    order = np.argsort(known)
    places = np.searchsorted(known[order], key(used["thread"], used["ip_low"]))
    ips = sites["ip"][order[np.minimum(places, len(order) - 1)]]
    ops = ((used["reads"] > 0) * READ | (used["writes"] > 0) * WRITE).astype(np.uint8)
    none, never = np.zeros(len(used), np.int64), np.zeros(len(used), bool)
    callers, sizes = np.zeros((len(used), 3), np.uint64), none.astype(np.uint8)
    users = (used["thread"], used["slot"], used["cpu"])
    return (
        _Rows(*users, ips, callers, used["address"], sizes, ops, used["era"]),
        MissRows(none, none, never, none, used["reads"], used["writes"], used["lines"], never),
    )


def _chains(
    rows: _Rows, spaces: Column, times: Column, modules: Modules, unwinder: Unwinder
) -> Column:
    chains, some = np.zeros(len(rows), np.int32), np.flatnonzero(rows.callers[:, 0])
    distinct, firsts = number_rows(spaces[some], *rows.callers[some].T)
    each = some[firsts]
    levels = [modules.locate(spaces[each], ips, times[each]) for ips in rows.callers[each].T]
    numbers = []
    for chain in zip(*(level.tolist() for level in levels), strict=True):
        in_code = [modules.places[number].mapping is not None for number in chain]
        numbers.append(unwinder.chain(chain[: [*in_code, False].index(False)]))
    chains[some] = np.array(numbers, np.int32)[distinct]
    return chains


def capture_of(
    run: Run, records: Lookup[Kind, Column], slot_starts: list[int], opener: ImageOpener
) -> Capture:
    known = np.sort(records[Kind.THREADS], order="thread")

    def whole(kind: Kind) -> Column:
        """A program that was killed may have been writing one."""
        found: Column = records[kind][
            np.isin(records[kind]["thread"], known["thread"]) & (records[kind]["thread"] > 0)
        ]
        return found

    def index(threads: Column) -> Column:
        return np.minimum(np.searchsorted(known["thread"], threads), len(known) - 1).astype(
            np.int32
        )

    sites, starts, stacks = whole(Kind.SITES), np.array(slot_starts), records[Kind.STACKS]
    row_parts, tally_parts = _sharing_rows(whole(Kind.MISSES))
    used, use = _activity_rows(whole(Kind.ACTIVITY), sites)
    rows, miss_rows = _Rows.join([*row_parts, used]), MissRows.join([*tally_parts, use])
    threads, times = index(rows.thread), starts.take(rows.slot, mode="clip")
    spaces, site_spaces = known["process"][threads], known["process"][index(sites["thread"])]

    ips, owners = np.append(sites["ip"], stacks["pc"]), np.append(site_spaces, stacks["process"])
    processes = _processes(records, ips, owners, slot_starts[0])
    modules = Modules(processes, [], opener)
    unwinder, end = Unwinder(host_architecture(), modules), slot_starts[-1]
    back = np.uint64(run.capabilities.reports_by_calls)  # from a return address into its call
    code = modules.locate(spaces, rows.ip - back, times)
    site_code = modules.locate(site_spaces, sites["ip"] - back, np.full(len(sites), end))
    callers = _chains(rows, spaces, times, modules, unwinder)
    snapshots = [
        AllocationStack(process, end, origin, pc, sp, fp, stack[: size // 8 * 8])
        for process, origin, pc, sp, fp, size, stack in stacks.tolist()
    ]
    chains = allocation_chains(snapshots, processes, modules, unwinder)
    seen, everywhere = records[Kind.SIGHTINGS], np.ones(len(rows), bool)
    seen_at = starts.take(seen["slot"], mode="clip")
    numbers = np.arange(len(rows), dtype=np.int32)
    counts = {field.name: sites[field.name] for field in fields(InstructionTotals)[2:]}
    notes = run.notes + modules.notes(live=True)
    data_spaces, row_spaces = with_shared_spaces(
        processes.spaces, records[Kind.SHARED_MAPS], spaces, rows.address, rows.era
    )
    return Capture(
        run=replace(run, slots=(starts[1:] - starts[0]).tolist(), notes=notes),
        start=slot_starts[0],
        threads=list(map(Thread, known["pid"].tolist(), known["tid"].tolist())),
        samples=Samples(times, threads, rows.cpu.astype(np.int32), code, callers, everywhere),
        accesses=Accesses(
            numbers, code, rows.address, rows.size.astype(np.uint16), rows.op, everywhere
        ),
        run_intervals=RunIntervals(
            np.zeros(0, np.int32), np.zeros(0, np.int64), np.zeros(0, np.int64)
        ),
        modules=modules,
        call_chains=unwinder.chains,
        spaces=data_spaces,
        sample_spaces=row_spaces,
        stack_pointers=np.zeros(len(rows), np.uint64),
        heap_observations=HeapObservations(
            seen["process"], seen_at, seen["address"], seen["size"], seen["origin"].astype(np.int64)
        ),
        allocation_chains=chains,
        model=ModelCounts(
            replace(miss_rows, other=index(miss_rows.other)),
            InstructionTotals(index(sites["thread"]), site_code, **counts),
        ),
    )

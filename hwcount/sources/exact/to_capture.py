"""The model's records as a capture."""

import mmap
from collections.abc import Mapping as Lookup
from dataclasses import replace
from itertools import takewhile

import numpy as np

from hwcount._util.columns import Column, groups, number_rows
from hwcount.data.run import Run, Thread
from hwcount.data.tables import Accesses, InstructionTotals, ModelCounts, RunIntervals, Samples
from hwcount.decoding import host_architecture
from hwcount.kernel.shared.arena import Kind
from hwcount.process_map.address_spaces import (
    AddressSpace,
    Mapping,
    Processes,
    decode_padded,
    parse_padded_mapping,
)
from hwcount.process_map.allocation_stacks import (
    AllocationStack,
    allocation_alignments,
    allocation_chains,
)
from hwcount.process_map.capture import Capture
from hwcount.process_map.heap_blocks import HeapObservations
from hwcount.process_map.modules import ImageOpener, Modules
from hwcount.process_map.unwinding import StackSnapshot, Unwinder
from hwcount.sources.exact.rows import model_rows
from hwcount.sources.exact.shared_spaces import with_shared_spaces

_PAGE_MASK = np.uint64(mmap.PAGESIZE - 1)
_SITE_COUNTS = (
    *("accesses", "cold", "capacity", "conflict", "false", "true"),
    *("false_invalidations", "true_invalidations"),
)


class _ModelThreads:
    """The threads that the model saw, in the order of its numbers for them."""

    def __init__(self, records: Column) -> None:
        self._records = np.sort(records, order="thread")

    def complete(self, records: Column) -> Column:
        """Returns the records of known threads. A killed program may have left others half made."""
        numbers = records["thread"]
        kept: Column = records[np.isin(numbers, self._records["thread"]) & (numbers > 0)]
        return kept

    def indices(self, numbers: Column) -> Column:
        found = np.searchsorted(self._records["thread"], numbers)
        return np.minimum(found, len(self._records) - 1).astype(np.int32)

    def processes(self, indices: Column) -> Column:
        processes: Column = self._records["process"][indices]
        return processes

    def names(self) -> dict[int, str]:
        pairs = self._records[["tid", "name"]].tolist()
        return {tid: decode_padded(name) for tid, name in pairs if name}

    def as_list(self) -> list[Thread]:
        return [Thread(pid, tid) for pid, tid in self._records[["pid", "tid"]].tolist()]


def _executed_part(mapping: Mapping, ips: Column) -> Mapping | None:
    """Returns the pages of the mapping that ran, as an executable mapping.

    QEMU maps code as plain data, which the kernel then merges with the rest of the file.
    """
    inside = ips[(ips >= mapping.start) & (ips < mapping.end)]
    if not len(inside):
        return None
    start = int(inside.min() & ~_PAGE_MASK)
    return replace(
        mapping,
        start=start,
        end=int(inside.max() | _PAGE_MASK) + 1,
        offset=mapping.offset + start - mapping.start,
        protection=mapping.protection | mmap.PROT_EXEC,
    )


def _add_mappings(space: AddressSpace, lines: list[bytes], ips: Column, birth: int) -> None:
    for line in dict.fromkeys(lines):
        try:
            mapping = replace(parse_padded_mapping(line), birth=birth)
        except ValueError:  # a program that was killed was writing it
            continue
        if mapping.executable or not mapping.shared:  # shared data gets spaces of its own
            space.add(mapping)
        if not mapping.executable and (code := _executed_part(mapping, ips)):
            space.mappings.append(code)


def _build_processes(
    records: Lookup[Kind, Column], sites: Column, site_processes: Column, start: int
) -> Processes:
    """Returns a space for each of the model's processes, in order, with its number for a pid."""
    maps, stacks = records[Kind.MAPS], records[Kind.STACKS]
    ips = np.append(sites["ip"], stacks["pc"])
    ip_rows = dict(groups(np.append(site_processes, stacks["process"])))
    map_rows = dict(groups(maps["process"]))
    processes = Processes()
    for process in range(records[Kind.THREADS]["process"].max(initial=0) + 1):
        lines = maps["text"][map_rows.get(process, [])].tolist()
        own_ips = np.unique(ips[ip_rows.get(process, [])])
        _add_mappings(processes.begin(process, 0, []), lines, own_ips, start)
    return processes


def _caller_chains(
    callers: Column, spaces: Column, times: Column, modules: Modules, unwinder: Unwinder
) -> Column:
    """Returns the number of each row's call chain, which ends at the first address outside code."""
    with_callers = np.flatnonzero(callers[:, 0])
    distinct, firsts = number_rows(spaces[with_callers], *callers[with_callers].T)
    rows = with_callers[firsts]
    levels = [modules.locate(spaces[rows], ips, times[rows]).tolist() for ips in callers[rows].T]

    def is_in_code(place: int) -> bool:
        return modules.places[place].mapping is not None

    numbers = [
        unwinder.chain(tuple(takewhile(is_in_code, chain))) for chain in zip(*levels, strict=True)
    ]
    chains = np.zeros(len(callers), np.int32)
    chains[with_callers] = np.array(numbers, np.int32)[distinct]
    return chains


def _sampled_chains(
    stacks: Column, numbers: Column, processes: Processes, time: int, unwinder: Unwinder
) -> Column:
    """Returns the call chain of the sampled stack with each of these numbers, or 0."""
    is_whole = (stacks["number"] > 0) & np.isin(stacks["process"], range(len(processes.spaces)))
    stacks = stacks[is_whole & np.isin(stacks["number"], numbers)]
    stacks = stacks[np.argsort(stacks["number"])]
    columns = stacks[["process", "pc", "sp", "fp", "size", "stack"]]
    chains = unwinder.callers_of_snapshots(
        [
            StackSnapshot(process, time, pc, sp, fp, stack[:size])
            for process, pc, sp, fp, size, stack in columns.tolist()
        ]
    )
    found = np.append(chains, [0])[np.searchsorted(stacks["number"], numbers)]
    return np.where(np.isin(numbers, stacks["number"]), found, 0).astype(np.int32)


def _allocation_stacks(records: Column, time: int) -> list[AllocationStack]:
    columns = records[["process", "origin", "pc", "sp", "fp", "alignment", "size", "stack"]]
    return [
        AllocationStack(process, time, origin, pc, sp, fp, stack[: size - size % 8], alignment)
        for process, origin, pc, sp, fp, alignment, size, stack in columns.tolist()
    ]


def _heap_observations(records: Column, slot_starts: Column) -> HeapObservations:
    return HeapObservations(
        space=records["process"],
        time=slot_starts.take(records["slot"], mode="clip"),
        address=records["address"],
        size=records["size"],
        origin=records["origin"].astype(np.int64),
    )


def _merged_sites(sites: Column) -> Column:
    """Returns one site for each instruction of a thread. Translated blocks may overlap, and then
    each has a site of its own for the instructions that they have in common."""
    numbers, firsts = number_rows(sites["thread"], sites["ip"])
    merged: Column = sites[firsts]
    for name in _SITE_COUNTS:
        merged[name] = 0
        np.add.at(merged[name], numbers, sites[name])
    return merged


def _instruction_totals(sites: Column, threads: Column, code: Column) -> InstructionTotals:
    return InstructionTotals(
        thread=threads,
        code=code,
        accesses=sites["accesses"],
        cold=sites["cold"],
        capacity=sites["capacity"],
        conflict=sites["conflict"],
        false=sites["false"],
        true=sites["true"],
        false_invalidations=sites["false_invalidations"],
        true_invalidations=sites["true_invalidations"],
    )


def capture_of(
    run: Run, records: Lookup[Kind, Column], slot_starts: list[int], open_image: ImageOpener
) -> Capture:
    starts = np.array(slot_starts)
    start, end = slot_starts[0], slot_starts[-1]
    threads = _ModelThreads(records[Kind.THREADS])

    # A site is one instruction in one thread.
    sites = _merged_sites(threads.complete(records[Kind.SITES]))
    site_threads = threads.indices(sites["thread"])
    site_processes = threads.processes(site_threads)
    rows, miss_rows = model_rows(
        threads.complete(records[Kind.MISSES]), threads.complete(records[Kind.ACTIVITY]), sites
    )
    row_threads = threads.indices(rows.thread)
    row_processes = threads.processes(row_threads)
    times = starts.take(rows.slot, mode="clip")

    processes = _build_processes(records, sites, site_processes, start)
    modules = Modules(processes, [], open_image)
    unwinder = Unwinder(host_architecture(), processes, modules)
    # One byte before a return address lies inside its call.
    step_back = np.uint64(1 if run.capabilities.reports_by_calls else 0)
    code = modules.locate(row_processes, rows.ip - step_back, times)
    site_code = modules.locate(site_processes, sites["ip"] - step_back, np.full(len(sites), end))
    callers = _caller_chains(rows.callers, row_processes, times, modules, unwinder)
    sampled = _sampled_chains(records[Kind.SAMPLED_STACKS], rows.stack, processes, end, unwinder)
    callers = np.where(sampled, sampled, callers)
    stacks = _allocation_stacks(records[Kind.STACKS], end)
    chains = allocation_chains(stacks, processes, modules, unwinder)
    spaces, row_spaces = with_shared_spaces(
        processes.spaces, records[Kind.SHARED_MAPS], row_processes, rows.address, rows.era
    )

    always = np.ones(len(rows), bool)
    return Capture(
        run=replace(
            run, slots=(starts[1:] - start).tolist(), notes=run.notes + modules.notes(live=True)
        ),
        start=start,
        threads=threads.as_list(),
        samples=Samples(times, row_threads, rows.cpu.astype(np.int32), code, callers, always),
        accesses=Accesses(
            sample=np.arange(len(rows), dtype=np.int32),
            code=code,
            address=rows.address,
            size=rows.size.astype(np.uint16),
            op=rows.op,
            charged=always,
        ),
        run_intervals=RunIntervals(
            np.zeros(0, np.int32), np.zeros(0, np.int64), np.zeros(0, np.int64)
        ),
        modules=modules,
        call_chains=unwinder.chains,
        spaces=spaces,
        sample_spaces=row_spaces,
        stack_pointers=np.zeros(len(rows), np.uint64),
        heap_observations=_heap_observations(records[Kind.HEAP_OBSERVATIONS], starts),
        allocation_chains=chains,
        allocation_alignments=allocation_alignments(stacks, processes),
        outermost_places=sorted(unwinder.outermost_places),
        thread_names=threads.names(),
        model=ModelCounts(
            replace(miss_rows, other=threads.indices(miss_rows.other)),
            _instruction_totals(sites, site_threads, site_code),
        ),
    )

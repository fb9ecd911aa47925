"""The accesses of a finding, summed up and named."""

from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, distinct_values, groups, number_rows
from hwcount.analysis.classify.reasons import TRUE
from hwcount.analysis.group_sums import group_numbers
from hwcount.analysis.results import Access, Location
from hwcount.analysis.views import View
from hwcount.data.access_ops import READ, UPDATE, WRITE
from hwcount.data.code import Frame, users_frame
from hwcount.data.recording import Catalogue, Recording

OP_NAMES = {READ: "read", WRITE: "write", UPDATE: "update"}


class _AccessSite(NamedTuple):
    """An instruction, and where the report says that it is."""

    code: int
    location: Location
    callers: tuple[Location, ...]


def location_of(frame: Frame) -> Location:
    return Location(frame.function, frame.file, frame.line)


def source_location(catalogue: Catalogue, code: int) -> Location:
    """Returns where an instruction is. Inlined library code is at the line that inlined it."""
    frames = catalogue.code[code].frames
    return location_of(frames[users_frame(frames)])


def _site_of(catalogue: Catalogue, code: int, chain: int) -> _AccessSite:
    """A library's function keeps its name, but is placed at the user's line that called it."""
    inlined = catalogue.code[code].frames
    frames = inlined + catalogue.frames(chain)
    own = users_frame(frames)
    if own < len(inlined):
        return _AccessSite(code, location_of(frames[own]), callers=())
    function = inlined[-1].function
    if "+0x" in function:  # it has no symbol, but the user's call names its entry point
        callees = (catalogue.code[number].callee for number in catalogue.call_chains[chain])
        function = next(filter(None, callees), function)
    location = Location(function, frames[own].file, frames[own].line)
    callers = tuple(location_of(frame) for frame in frames[len(inlined) : own + 1])
    return _AccessSite(code, location, callers)


def _number_sites(recording: Recording, rows: Column) -> tuple[Column, list[_AccessSite]]:
    """Returns the number of each access's site, and the sites."""
    codes = recording.accesses.code[rows]
    chains = recording.samples.callers[recording.accesses.sample[rows]]
    stacks, firsts = number_rows(codes, chains)
    numbers: dict[_AccessSite, int] = {}
    site_of_stack = []
    for code, chain in zip(codes[firsts].tolist(), chains[firsts].tolist(), strict=True):
        site = _site_of(recording.catalogue, code, chain)
        site_of_stack.append(numbers.setdefault(site, len(numbers)))
    return np.array(site_of_stack, np.int32)[stacks], list(numbers)


def _describe(view: View, rows: Column, site: _AccessSite) -> Access:
    """`rows` are alike in all but their thread, their CPU and their time."""
    recording = view.recording
    catalogue = recording.catalogue
    accesses = recording.accesses
    first = rows[0]
    samples = accesses.sample[rows]
    thread_numbers = distinct_values(recording.samples.thread[samples]).tolist()
    threads = [catalogue.threads[number] for number in thread_numbers]
    cpus = [cpu for cpu in distinct_values(recording.samples.cpu[samples]).tolist() if cpu >= 0]
    nodes = {catalogue.run.nodes[cpu] for cpu in cpus if cpu < len(catalogue.run.nodes)}
    return Access(
        kind="true" if view.classes.of_access[first] == TRUE else "false",
        address=int(accesses.address[first]),
        size=int(accesses.size[first]) or None,
        field=recording.field(first),
        op=OP_NAMES[accesses.op[first]],
        pid=threads[0].pid,
        tids=sorted({thread.tid for thread in threads}),
        cpus=cpus or None,
        nodes=sorted(node for node in nodes if node is not None) or None,
        count=view.evidence.count(rows),
        ip=catalogue.code[site.code].ip,
        function=site.location.function,
        file=site.location.file,
        line=site.location.line,
        callers=list(site.callers),
        **view.evidence.access_figures(rows)._asdict(),
    )


def describe_accesses(view: View, rows: Column, limit: int) -> tuple[list[Access], int]:
    """Returns the `limit` busiest distinct accesses among these, and how many there are in all."""
    recording = view.recording
    accesses = recording.accesses.take(rows)
    site_numbers, sites = _number_sites(recording, rows)
    pid_of_thread = np.array([thread.pid for thread in recording.catalogue.threads])
    pids = pid_of_thread[recording.samples.thread[accesses.sample]]
    true = view.classes.of_access[rows] == TRUE
    # In two steps, because keys that fit in one word sort several times faster.
    manner = group_numbers(site_numbers, accesses.size, accesses.op, true, pids)
    distinct, firsts = number_rows(accesses.address, manner)

    counts = np.bincount(distinct, view.evidence.weights.counts[rows])
    times_seen = np.bincount(distinct)
    busiest = np.lexsort((-times_seen, -counts))[:limit]
    kept = np.flatnonzero(np.isin(distinct, busiest))
    members = dict(groups(distinct[kept]))
    described = []
    for number in busiest.tolist():
        site = sites[site_numbers[firsts[number]]]
        described.append(_describe(view, rows[kept[members[number]]], site))
    return described, len(firsts)

"""Sampled accesses, summed up and named."""

import numpy as np

from hwcount._util.columns import Column, groups, number_rows
from hwcount.analysis.classify.hardware import memory_totals
from hwcount.analysis.classify.rules import TRUE
from hwcount.analysis.results import Access, Location
from hwcount.data.access_ops import READ, UPDATE, WRITE
from hwcount.data.code import Frame, users_frame
from hwcount.data.recording import Catalogue, Recording

OP_NAMES = {READ: "read", WRITE: "write", UPDATE: "update"}


def own_frame(catalogue: Catalogue, code: int) -> Frame:
    """Inlined library code is charged to the line that it was inlined into."""
    frames = catalogue.code[code].frames
    return frames[users_frame(frames)]


def _place(catalogue: Catalogue, code: int, chain: int) -> tuple[Location, tuple[Location, ...]]:
    """A library's function keeps its name, but is charged to the user's line that called it."""
    inlined = catalogue.code[code].frames
    frames = inlined + catalogue.frames(chain)
    user = users_frame(frames)
    if user < len(inlined):
        return Location(*frames[user][:3]), ()
    callers = tuple(Location(*frame[:3]) for frame in frames[len(inlined) : user + 1])
    return Location(inlined[-1].function, frames[user].file, frames[user].line), callers


def describe_accesses(
    recording: Recording, classes: Column, weights: Column, rows: Column, limit: int
) -> tuple[list[Access], int]:
    """The `limit` busiest distinct accesses among these, and how many there are in all."""
    catalogue, samples = recording.catalogue, recording.samples
    accesses = recording.accesses.take(rows)
    chains = samples.callers[accesses.sample]
    paths, firsts = number_rows(accesses.code, chains)
    numbers: dict[tuple[int, tuple[Location, tuple[Location, ...]]], int] = {}
    route_places = [
        numbers.setdefault((code, _place(catalogue, code, chain)), len(numbers))
        for code, chain in zip(accesses.code[firsts].tolist(), chains[firsts].tolist(), strict=True)
    ]
    places, named_places = np.array(route_places, np.int32)[paths], list(numbers)
    true = classes[rows] == TRUE
    pids = np.array([thread.pid for thread in catalogue.threads])
    threads = samples.thread[accesses.sample]
    manner, _ = number_rows(places, accesses.size, accesses.op, true, pids[threads])
    distinct, firsts = number_rows(accesses.address, manner)
    counts, seen = np.bincount(distinct, weights[rows]), np.bincount(distinct)
    busiest = np.lexsort((-seen, -counts))[:limit]
    kept = np.flatnonzero(np.isin(distinct, busiest))
    members = dict(groups(distinct[kept]))

    def describe(number: int) -> Access:
        row, own = firsts[number], kept[members[number]]
        address, size = int(accesses.address[row]), int(accesses.size[row])
        code, (place, callers) = named_places[places[row]]
        users = [catalogue.threads[thread] for thread in np.unique(threads[own]).tolist()]
        cpus = np.unique(samples.cpu[accesses.sample[own]]).tolist()
        cpus = [cpu for cpu in cpus if cpu >= 0]
        model = recording.model
        invalidations = model and int(model.miss_rows.invalidations[accesses.sample[own]].sum())
        memory = memory_totals(recording, accesses.sample[own])
        nodes = [node for cpu in cpus for node in catalogue.run.nodes[cpu : cpu + 1]]
        return Access(
            kind="true" if true[row] else "false",
            address=address,
            size=size or None,
            field=recording.field(rows[row]),
            op=OP_NAMES[accesses.op[row]],
            pid=users[0].pid,
            tids=sorted({user.tid for user in users}),
            cpus=cpus or None,
            nodes=sorted({node for node in nodes if node is not None}) or None,
            count=int(counts[number]) - (invalidations or 0),
            seen=None if model else len(own),
            invalidations=invalidations,
            ip=catalogue.code[code].ip,
            function=place.function,
            file=place.file,
            line=place.line,
            callers=list(callers),
            latency=memory.latency,
            hitm_local=memory.hitm_local,
            hitm_remote=memory.hitm_remote,
            peer=None
            if memory.peer_local is None
            else memory.peer_local + (memory.peer_remote or 0),
        )

    return [describe(number) for number in busiest.tolist()], len(firsts)

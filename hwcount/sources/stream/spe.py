"""Arm SPE's records, as the samples that PEBS and IBS give."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, History
from hwcount.data.data_source import encode
from hwcount.kernel.perf.records import (
    AUXTRACE_RECORD,
    SAMPLE,
    SPE_RECORD,
    Records,
    RecordType,
    decode_spe,
)
from hwcount.sources.addresses.from_hardware import EXACT_IP

_KERNEL_MODE = 1
_USER_MODE = 2
_LOAD = 0
_STORE = 1
# Bits of a record's events.
_L1_ACCESS = 1 << 2
_L1_REFILL = 1 << 3
_LAST_LEVEL_ACCESS = 1 << 8
_LAST_LEVEL_MISS = 1 << 9
_OTHER_CHIP = 1 << 10
# The meaning of a data source is each core's own. These hold for Neoverse N1, V1, N2 and V2.
_NEOVERSE = re.compile(r"arm-(41-D(0C|40|49|4F)|6D-D49)")
_NEOVERSE_SOURCES = {
    0x0: encode(_LOAD, "L1"),
    0x8: encode(_LOAD, "L2"),
    0x9: encode(_LOAD, "L2", peer=True),
    0xA: encode(_LOAD, "L3", peer=True),
    0xB: encode(_LOAD, "L3"),
    0xC: encode(_LOAD, "L3", peer=True),
    0xD: encode(_LOAD, None, peer=True, remote=True),
    0xE: encode(_LOAD, "RAM"),
}


class ClockReading(NamedTuple):
    """One moment, on the system counter and in the nanoseconds of the other records."""

    ticks: int
    time: int


class SpeClock(NamedTuple):
    """It turns the ticks of the system counter into the time of the other records."""

    ticks: int
    time: int  # at `ticks`
    ns_per_tick: float

    @classmethod
    def through(cls, first: ClockReading, last: ClockReading) -> "SpeClock":
        ns_per_tick = (last.time - first.time) / max(last.ticks - first.ticks, 1)
        return cls(first.ticks, first.time, ns_per_tick)

    def times(self, ticks: Column) -> Column:
        passed = (ticks - np.uint64(self.ticks)).view(np.int64) * self.ns_per_tick
        times: Column = np.clip(passed + self.time, 0, 2.0**62).astype(np.int64)
        return times


class SpeOperations(NamedTuple):
    """Loads and stores, each with the tid and the CPU of the buffer that it came from."""

    records: Column
    tids: Column
    cpus: Column


def knows_peers(cpu: str) -> bool:
    """Returns whether hwcount can tell, on this core, that a load came from another's cache."""
    return bool(_NEOVERSE.match(cpu))


def _data_sources(records: Column, cpu: str) -> Column:
    """Returns perf's data source word for each record."""
    operations = records["operation"] & 1
    words = np.zeros(len(records), np.uint64)
    for operation in (_LOAD, _STORE):
        # Each event that a record has overrides those before it.
        for event, word in (
            (0, encode(operation, None)),
            (_L1_ACCESS, encode(operation, "L1")),
            (_L1_REFILL, encode(operation, "L1", hit=False)),
            (_LAST_LEVEL_ACCESS, encode(operation, "L3")),
            (_LAST_LEVEL_MISS, encode(operation, "L3", hit=False)),
            (_OTHER_CHIP, encode(operation, "L3", hit=False, remote=True)),
        ):
            has_event = (records["events"] & np.uint64(event)) == event
            words[(operations == operation) & has_event] = word
    if knows_peers(cpu):
        for source, word in _NEOVERSE_SOURCES.items():
            words[(operations == _LOAD) & (records["source"] == source)] = word
    return words


def _threads_on(cpus: Column, times: Column, switches: Column, timer_samples: Column) -> Column:
    """Returns the tid that ran on each CPU at each time, or -1."""
    # An event is a switch or a sample of the timer. Row -1 stands for no event.
    event_cpus, event_times, event_tids = (
        np.append(switches[name], timer_samples[name]).astype(np.int64)
        for name in ("cpu", "time", "tid")
    )
    is_arrival = np.append(switches["running"] != 0, np.zeros(len(timer_samples), bool))

    arrivals = History(event_cpus[is_arrival], event_times[is_arrival])
    last_arrival = np.append(np.flatnonzero(is_arrival), -1)[arrivals.latest(cpus, times)]

    # A thread that was running when sampling began has no record of its arrival. But it is the
    # first to leave its CPU, or to be caught there by the timer.
    events = History(event_cpus, event_times)
    known_cpus, cpu_starts = np.unique(events.keys, return_index=True)
    first_event = np.append(events.order[cpu_starts], -1)[np.searchsorted(known_cpus, cpus)]
    was_running = np.isin(cpus, known_cpus) & ~np.append(is_arrival, True)[first_event]
    first_event = np.where(was_running, first_event, -1)

    rows = np.where(last_arrival >= 0, last_arrival, first_event)
    return np.where(cpus >= 0, np.append(event_tids, [-1])[rows], -1)


def _pids_of(tids: Column, pids: Mapping[int, int]) -> Column:
    """Returns each thread's process. `pids` is by tid."""
    # Where there is only one process, a thread of an unknown id can only be its own.
    processes = set(pids.values())
    only_process = processes.pop() if len(processes) == 1 else None
    distinct, indices = np.unique(tids, return_inverse=True)
    owners = [pids.get(tid, only_process or tid) for tid in distinct.tolist()]
    found: Column = np.array(owners, np.int64)[indices]
    return found


def spe_operations(records: Records) -> SpeOperations:
    """Returns the loads and stores in these records' AUX data."""
    parts = [np.zeros(0, SPE_RECORD)]
    tids, cpus = [0], [0]
    for offset, header in records.of_type(RecordType.AUXTRACE):
        if len(header) >= AUXTRACE_RECORD.itemsize:
            fields = np.frombuffer(header, AUXTRACE_RECORD, 1)
            size, tid, cpu = fields[["data_size", "tid", "cpu"]].item()
            decoded = decode_spe(records.buffer[offset + len(header) :][:size])
            parts.append(decoded[decoded["operation"] >= 0])
            tids.append(tid)
            cpus.append(cpu)
    sizes = [len(part) for part in parts]
    return SpeOperations(np.concatenate(parts), np.repeat(tids, sizes), np.repeat(cpus, sizes))


@dataclass(frozen=True)
class SpeTrace:
    """What it takes to read a trace as samples."""

    clock: SpeClock
    cpu: str  # its identity
    period: int  # the operations that each record stands for
    # A privileged user gets the thread in each record, but by its id in the machine's first PID
    # namespace. This says whether those ids may be the ones that the other records have.
    has_own_ids: bool

    def _best_tids(self, contexts: Column, inferred: Column, pids: Mapping[int, int]) -> Column:
        """Returns the ids in the records where they can be trusted, or where there is no other."""
        given = contexts > 0
        if self.has_own_ids and np.isin(contexts[given], list(pids)).all():
            return np.where(given, contexts, inferred)
        return np.where(given & (inferred < 0), contexts, inferred)

    def samples(self, records: Records, switches: Column, pids: Mapping[int, int]) -> Column:
        """Returns the loads and stores in these records' AUX data. `pids` is by tid."""
        operations, buffer_tids, cpus = spe_operations(records)
        times = self.clock.times(operations["ticks"])
        running = _threads_on(cpus, times, switches, records.samples)
        inferred = np.where(running >= 0, running, buffer_tids)
        tids = self._best_tids(operations["context"], inferred, pids)
        in_kernel = operations["ip"] >> np.uint64(63)

        samples = np.zeros(len(operations), SAMPLE)
        samples["time"] = times
        samples["cpu"] = cpus
        samples["tid"] = tids
        samples["pid"] = _pids_of(tids, pids)
        for name in ("ip", "address", "latency"):
            samples[name] = operations[name]
        samples["data_source"] = _data_sources(operations, self.cpu)
        samples["period"] = self.period
        samples["misc"] = np.where(in_kernel, _KERNEL_MODE, _USER_MODE) | EXACT_IP
        of_known_threads: Column = samples[tids >= 0]
        return of_known_threads

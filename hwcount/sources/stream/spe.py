"""Arm SPE's records, as the samples that PEBS and IBS give."""

import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, History
from hwcount.data.data_source import encode
from hwcount.kernel.perf.records import SAMPLE, SPE_RECORD, Records, RecordType, decode_spe
from hwcount.sources.addresses.from_hardware import EXACT_IP

_AUXTRACE = struct.Struct("=8xQ20xii4x")
_KERNEL, _USER = 1, 2
_SIGHTING = ("cpu", "time", "tid")
_L1_ACCESS, _L1_REFILL, _LAST_ACCESS, _LAST_MISS, _OTHER_CHIP = (1 << n for n in (2, 3, 8, 9, 10))
# The meaning of a data source is each core's own. These hold for Neoverse N1, V1, N2 and V2.
_NEOVERSE = re.compile(r"arm-(41-D(0C|40|49|4F)|6D-D49)")
_NEOVERSE_SOURCES = {
    0x0: encode(0, "L1"),
    0x8: encode(0, "L2"),
    0x9: encode(0, "L2", peer=True),
    0xA: encode(0, "L3", peer=True),
    0xB: encode(0, "L3"),
    0xC: encode(0, "L3", peer=True),
    0xD: encode(0, None, peer=True, remote=True),
    0xE: encode(0, "RAM"),
}


class SpeClock(NamedTuple):
    """From the ticks of the system counter to the time of the other records."""

    ticks: int
    time: int  # at `ticks`
    rate: float

    @classmethod
    def through(cls, one: tuple[int, int], other: tuple[int, int]) -> "SpeClock":
        return cls(*one, (other[1] - one[1]) / max(other[0] - one[0], 1))

    def times(self, ticks: Column) -> Column:
        passed = (ticks - np.uint64(self.ticks)).view(np.int64) * self.rate
        times: Column = np.clip(passed + self.time, 0, 2.0**62).astype(np.int64)
        return times


def knows_peers(cpu: str) -> bool:
    return bool(_NEOVERSE.match(cpu))


def data_sources(records: Column, cpu: str) -> Column:
    stores, events = records["operation"] & 1, records["events"]
    words = np.zeros(len(records), np.uint64)
    for op in (0, 1):
        # Each replaces those before it.
        for flag, word in (
            (0, encode(op, None)),
            (_L1_ACCESS, encode(op, "L1")),
            (_L1_REFILL, encode(op, "L1", hit=False)),
            (_LAST_ACCESS, encode(op, "L3")),
            (_LAST_MISS, encode(op, "L3", hit=False)),
            (_OTHER_CHIP, encode(op, "L3", hit=False, remote=True)),
        ):
            words[(stores == op) & (events & np.uint64(flag) == flag)] = word
    for source, word in _NEOVERSE_SOURCES.items() if knows_peers(cpu) else ():
        words[(stores == 0) & (records["source"] == source)] = word
    return words


def _threads_on(cpus: Column, times: Column, switches: Column, timer: Column) -> Column:
    """Who ran on each CPU at each time, or -1. A thread that was running when sampling began has
    no record of its arrival, but is the first to leave, or to be caught by the timer."""
    seen = {name: np.append(switches[name], timer[name]).astype(np.int64) for name in _SIGHTING}
    arrived = np.append(switches["running"] != 0, np.zeros(len(timer), bool))
    tids = np.append(seen["tid"], -1)
    history = History(seen["cpu"], seen["time"])
    known_cpus, starts = np.unique(history.keys, return_index=True)
    first = np.append(history.order[starts], -1)[np.searchsorted(known_cpus, cpus)]
    earliest = np.where(np.isin(cpus, known_cpus) & ~np.append(arrived, True)[first], first, -1)
    latest = History(seen["cpu"][arrived], seen["time"][arrived]).latest(cpus, times)
    rows = np.where(latest >= 0, np.append(np.flatnonzero(arrived), -1)[latest], earliest)
    return np.where(cpus >= 0, tids[rows], -1)


def spe_records(records: Records) -> tuple[Column, Column, Column]:
    """Returns the loads and stores in these records' AUX data, with the tid and the CPU of the
    buffer that each came from."""
    parts, owners = [np.zeros(0, SPE_RECORD)], [(0, 0)]
    for offset, lead in records.of_type(RecordType.AUXTRACE):
        if len(lead) >= _AUXTRACE.size:
            size, tid, cpu = _AUXTRACE.unpack_from(lead)
            decoded = decode_spe(records.buffer[offset + len(lead) :][:size])
            parts.append(decoded[decoded["operation"] >= 0])
            owners.append((tid, cpu))
    tids, cpus = np.repeat(owners, list(map(len, parts)), axis=0).T
    return np.concatenate(parts), tids, cpus


@dataclass(frozen=True)
class SpeTrace:
    clock: SpeClock
    cpu: str  # its identity
    period: int  # the operations that each record stands for
    # A privileged user gets the thread in each record, but by its id in the machine's first PID
    # namespace. This says whether those ids may be the ones that the other records have.
    has_own_ids: bool

    def _threads(self, contexts: Column, on_cpu: Column, pids: Mapping[int, int]) -> Column:
        given = contexts > 0
        if self.has_own_ids and np.isin(contexts[given], list(pids)).all():
            return np.where(given, contexts, on_cpu)
        return np.where(given & (on_cpu < 0), contexts, on_cpu)

    def samples(self, records: Records, switches: Column, pids: Mapping[int, int]) -> Column:
        """The loads and stores in these records' AUX data. `pids` is by tid."""
        found, tids, cpus = spe_records(records)
        times = self.clock.times(found["ticks"])
        running = _threads_on(cpus, times, switches, records.samples)
        tids = self._threads(found["context"], np.where(running >= 0, running, tids), pids)
        distinct, which = np.unique(tids, return_inverse=True)
        # Where there is only one process, a thread of an unknown id can only be its own.
        processes = set(pids.values())
        only = processes.pop() if len(processes) == 1 else None
        owners = [pids.get(tid, only or tid) for tid in distinct.tolist()]

        samples = np.zeros(len(found), SAMPLE)
        samples["time"], samples["cpu"], samples["tid"] = times, cpus, tids
        samples["pid"] = np.array(owners, np.int64)[which]
        for name in ("ip", "address", "latency"):
            samples[name] = found[name]
        samples["data_source"], samples["period"] = data_sources(found, self.cpu), self.period
        samples["misc"] = np.where(found["ip"] >> np.uint64(63), _KERNEL, _USER) | EXACT_IP
        known: Column = samples[tids >= 0]
        return known

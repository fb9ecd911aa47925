"""How many cycles each memory sample stands for."""

from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, number_rows, run_starts
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.hardware import came_from_another_core
from hwcount.analysis.classify.line_accesses import cut_by_line
from hwcount.data.data_source import DataSources
from hwcount.data.recording import Recording
from hwcount.data.tables import HardwareInfo


class AccessCosts(NamedTuple):
    """Each column has the cycles of each access, or 0 for one of the other kind."""

    loads: Column
    highest_loads: Column  # the most that they may be, if the CPU undercounts them
    stores: Column
    shared_stores: float  # the sum for the lines on which several threads were sampled


def _usual_transfer_cycles(hardware: HardwareInfo) -> float:
    transferred = came_from_another_core(hardware.data_source) & (hardware.latency > 0)
    if transferred.any():
        return float(np.median(hardware.latency[transferred]))
    return thresholds.USUAL_TRANSFER_CYCLES


def _store_cycles(hardware: HardwareInfo, transfer_cycles: float) -> Column:
    """Returns the cycles that each sample stands for if it is a store, and otherwise 0."""
    sources = DataSources(hardware.data_source)
    # Most CPUs give a store no latency. One that misses waits as long as a load of such a line.
    if_missed = hardware.period.astype(float) * transfer_cycles
    missed = sources.stores_missing_l1
    cycles = np.where(missed, if_missed, 0)

    # Where it is not known whether a store missed, it takes its time, as a timer's sample does.
    # If none at all is said to have missed, this CPU may not tell.
    unknown = sources.stores & (sources.undescribed | ~missed.any())
    cycles[unknown] = np.minimum(if_missed, hardware.cpu_time * thresholds.CYCLES_PER_NS)[unknown]
    return cycles


class _TransferLimit:
    """A line's busiest thread can lose the line only as often as the other threads access it.

    So a rare reader cannot make all of a busy writer's time the cost of sharing.
    """

    def __init__(self, recording: Recording, events: Column, cycles_each: Column) -> None:
        """Each access stands for at most that many `events`, which cost `cycles_each`."""
        rows = np.arange(len(recording.accesses))
        parts = cut_by_line(recording, rows, recording.catalogue.run.line_size)
        first_parts = parts.take(run_starts(parts.access))
        self._lines, _ = first_parts.number_lines()

        # A user is one thread on one line.
        users, first_of_user = number_rows(self._lines, first_parts.thread)
        line_of_user = self._lines[first_of_user]
        busiest_first = np.lexsort((-np.bincount(users, events), line_of_user))
        busiest_of_line = busiest_first[run_starts(line_of_user[busiest_first])]
        self._is_busiest = users == busiest_of_line[self._lines]

        others = np.bincount(self._lines, np.where(self._is_busiest, 0, events * cycles_each))
        self._limits = thresholds.MAX_TRANSFERS_PER_ACCESS * others
        # A line on which only one thread was sampled says nothing of the others, and has no limit.
        self.is_shared = others[self._lines] > 0

    def applied_to(self, cycles: Column) -> Column:
        """Returns the cycles, with those of each line's busiest thread scaled down to the limit."""
        is_limited = self._is_busiest & self.is_shared
        totals = np.bincount(self._lines, np.where(is_limited, cycles, 0))
        scales = np.minimum(1, self._limits / np.maximum(totals, 1))
        return np.where(is_limited, cycles * scales[self._lines], cycles)


def access_costs(recording: Recording, hardware: HardwareInfo) -> AccessCosts:
    hardware = hardware.take(recording.accesses.sample)
    is_store = DataSources(hardware.data_source).stores
    transfer_cycles = _usual_transfer_cycles(hardware)
    undercount = 1
    if recording.catalogue.run.capabilities.undercounts_loads:
        undercount = thresholds.LOAD_UNDERCOUNT_FACTOR

    periods = hardware.period.astype(float)
    highest_events = np.where(is_store, periods, periods * undercount)
    limit = _TransferLimit(recording, highest_events, np.maximum(hardware.latency, transfer_cycles))
    loads = np.where(is_store, 0, periods * hardware.latency)
    stores = limit.applied_to(_store_cycles(hardware, transfer_cycles))
    return AccessCosts(
        loads=limit.applied_to(loads),
        highest_loads=limit.applied_to(loads * undercount),
        stores=stores,
        shared_stores=float(stores[limit.is_shared].sum()),
    )

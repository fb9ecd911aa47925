"""Whether perf events really count here. Opening is not enough: a group can open and never run."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from typing import NamedTuple

from hwcount.events.names import SOFTWARE, Native
from hwcount.kernel.perf.attr import Flag
from hwcount.kernel.perf.counters import ThreadCounters, perf_spec, split_words
from hwcount.kernel.perf.pmus import Pmu, core_pmus
from hwcount.kernel.perf.refusals import DENIALS, NO_PMU, explain_refusal

# Long enough for the kernel to give a waiting group its turn on the counters.
_TURN_SECONDS = 0.025
_ARM_COMMON_EVENTS = (range(0x40), range(0x4000, 0x4040))
_ARM_L1D_REFILL = 0x03


class ProbeResult(NamedTuple):
    failure: str | None = None
    denied: bool = False  # the failure is one of permission
    counted: bool = False  # it read something other than 0


# Failures are not kept, since their cause may pass.
_passed: dict[tuple[Native, ...], ProbeResult] = {}


@cache
def _listed_arm_events(pmu: Pmu) -> set[int]:
    return {pmu.encode(alias)[0] for alias in pmu.aliases()}


def _is_unimplemented(native: Native) -> bool:
    """Arm's driver takes any code and counts 0, but it lists the common events that exist."""
    pmu, config = native.pmu, native.attr.config
    if not pmu.name.startswith("armv") or native.attr.type != pmu.type:
        return False
    if any(config in span for span in _ARM_COMMON_EVENTS):
        return config not in _listed_arm_events(pmu)
    # A PMU without cache refills is an emulator's, which has none of the other events either.
    return _ARM_L1D_REFILL not in _listed_arm_events(pmu)


@contextmanager
def _on_cores_of(pmu: Pmu) -> Iterator[None]:
    allowed = os.sched_getaffinity(0)
    moved = False
    if pmu.cpus and allowed - pmu.cpus:
        # Another process may be bound to a kind of core that this one is not.
        with suppress(OSError):
            os.sched_setaffinity(0, pmu.cpus & allowed or pmu.cpus)
            moved = True
    try:
        yield
    finally:
        if moved:
            os.sched_setaffinity(0, allowed)


def _wait_until_running(group: Sequence[Native]) -> ProbeResult:
    specs = [perf_spec(native.attr) for native in group]
    with closing(ThreadCounters([specs])) as counters:
        deadline = time.thread_time() + _TURN_SECONDS
        while True:
            _, readings = split_words(counters.read())
            if readings[0].running:
                _, readings = split_words(counters.read())
                return ProbeResult(counted=any(reading.value for reading in readings))
            if time.thread_time() > deadline:
                return ProbeResult(
                    "it opens but never runs: the counters are taken by another profiler"
                )


def try_group(group: Sequence[Native]) -> ProbeResult:
    """Opens the events as one group on the calling thread, and returns whether they ran."""
    if passed := _passed.get(tuple(group)):
        return passed
    for native in group:
        if _is_unimplemented(native):
            return ProbeResult(f"this PMU does not implement {native.name}")
    pmu = group[0].pmu
    try:
        with _on_cores_of(pmu):
            result = _wait_until_running(group)
    except OSError as error:
        if pmu != SOFTWARE and pmu.cpus and not core_pmus():
            return ProbeResult(NO_PMU)
        kernel_mode = any(not native.attr.flags & Flag.EXCLUDE_KERNEL for native in group)
        return ProbeResult(explain_refusal(error, None, kernel_mode), denied=error.errno in DENIALS)
    if not result.failure:
        _passed[tuple(group)] = result
    return result

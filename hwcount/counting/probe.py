"""Whether events really count here. Opening is not enough: a full group opens and never runs."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from hwcount.events.names import SOFTWARE, Native
from hwcount.kernel.perf.attr import TYPE_ACCOUNT, Attr, Flag
from hwcount.kernel.perf.counters import ThreadCounters, split_words
from hwcount.kernel.perf.pmus import Pmu, core_pmus
from hwcount.kernel.perf.refusals import DENIALS, NO_PMU, explain_refusal

# Long enough for the kernel to give a waiting group its turn on the counters.
_TURN_SECONDS = 0.025
_ARM_COMMON_EVENTS = (range(0x40), range(0x4000, 0x4040))
_ARM_L1D_REFILL = 0x03
_passed: dict[tuple[Native, ...], "ProbeResult"] = {}


class ProbeResult(NamedTuple):
    failure: str | None = None
    denied: bool = False
    counted: bool = False  # something other than 0


@cache
def _arm_events(pmu: Pmu) -> set[int]:
    return {pmu.encode(alias)[0] for alias in pmu.aliases()}


def _unimplemented(native: Native) -> bool:
    """Arm's driver takes any code and counts 0. It lists the common events that do exist, and
    a PMU without cache refills is an emulator's, which has none of the others either."""
    pmu, config = native.pmu, native.attr.config
    if not pmu.name.startswith("armv") or native.attr.type != pmu.type:
        return False
    common = any(config in span for span in _ARM_COMMON_EVENTS)
    return (config if common else _ARM_L1D_REFILL) not in _arm_events(pmu)


@contextmanager
def _on_its_cores(pmu: Pmu) -> Iterator[None]:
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


def _run(attrs: Sequence[Attr]) -> ProbeResult:
    with closing(ThreadCounters([attrs])) as counters:
        deadline = time.thread_time() + _TURN_SECONDS
        while True:
            readings = split_words(counters.read())[1]
            if readings[0].running or attrs[0].type == TYPE_ACCOUNT:
                return ProbeResult(counted=any(counters.read()[1::3]))
            if time.thread_time() > deadline:
                return ProbeResult(
                    "it opens but never runs: the counters are taken by another profiler"
                )


def try_group(group: Sequence[Native]) -> ProbeResult:
    if passed := _passed.get(tuple(group)):
        return passed
    pmu = group[0].pmu
    if unimplemented := next(filter(_unimplemented, group), None):
        return ProbeResult(f"this PMU does not implement {unimplemented.name}")
    try:
        with _on_its_cores(pmu):
            trial = _run([native.attr for native in group])
    except OSError as error:
        if pmu != SOFTWARE and pmu.cpus and not core_pmus():
            return ProbeResult(NO_PMU)
        kernel_mode = any(not native.attr.flags & Flag.EXCLUDE_KERNEL for native in group)
        return ProbeResult(explain_refusal(error, None, kernel_mode), error.errno in DENIALS)
    if not trial.failure:
        _passed[tuple(group)] = trial
    return trial


def readable_in_user_space(native: Native) -> Attr:
    """Arm's driver wants to be asked; x86's allows it once the event's page is mapped."""
    if native.pmu.cpus and "rdpmc" in native.pmu.fields():
        return replace(native.attr, config1=native.attr.config1 | native.pmu.encode("rdpmc")[1])
    return native.attr

"""What works on this machine, found by trying it."""

import mmap
import os
import resource
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

from hwcount.counting.backends.meters import open_thread_counters
from hwcount.counting.listing import presets_here
from hwcount.counting.plan import make_plan
from hwcount.counting.probe import try_group
from hwcount.errors import Error
from hwcount.events.cores import UNKNOWN
from hwcount.events.host import core_kinds
from hwcount.events.names import resolve
from hwcount.kernel.host.cpusets import cpuset_of
from hwcount.kernel.host.topology import online_cpus
from hwcount.kernel.perf import libpfm
from hwcount.kernel.perf.attr import DUMMY
from hwcount.kernel.perf.pmus import core_pmus
from hwcount.kernel.perf.refusals import NO_LOCKED_MEMORY, NO_PMU, explain_refusal, kernel_setting
from hwcount.kernel.perf.rings import RingMemoryError, Rings
from hwcount.kernel.shared.signal_ring import tick
from hwcount.sources.live.hardware import hardware_sampler
from hwcount.sources.live.self_test import self_test
from hwcount.sources.live.timer import why_no_timer

_ROOMY_DESCRIPTORS = 256


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool | None  # None: an earlier failure kept it from being tried
    detail: str  # with the least change that would help


def _failure_of(name: str) -> str | None:
    event = resolve(name)
    trials = (try_group([native]).failure for part in event.parts for _, native in part)
    return event.absent or next(filter(None, trials), None)


def _user_space_reads() -> Check:
    name = "user-space reads"
    try:
        with closing(open_thread_counters(make_plan(["TOT_CYC"], "raise", False))) as counters:
            counters.read()
            system_reads = counters.system_reads
    except Error:
        return Check(name, None, "they need hardware counters")
    if system_reads < len(core_pmus()):
        return Check(name, True, "a region reads its counters with no system call")
    on_arm = kernel_setting("perf_user_access") is not None
    fix = "`sudo sysctl kernel.perf_user_access=1`" if on_arm else "1 in /sys/devices/cpu/rdpmc"
    return Check(name, False, f"each read is a system call; {fix} allows direct ones")


def _buffers() -> Check:
    try:
        with Rings(lambda cpu: [[DUMMY]], [0], cpuset_of(os.getpid())) as rings:
            size = rings.ring_bytes
    except RingMemoryError:
        return Check("locked memory", False, NO_LOCKED_MEMORY)
    except OSError as error:
        return Check("locked memory", None, f"not tried: {explain_refusal(error)}")
    return Check("locked memory", True, f"room for {(size + mmap.PAGESIZE) >> 10} KiB on each CPU")


def _descriptors() -> Check:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    enough = limit >= _ROOMY_DESCRIPTORS + len(online_cpus())
    detail = f"the limit is {limit}, and counting takes one for each event in each thread"
    return Check("file descriptors", enough, detail + "; raise `ulimit -n`" * (not enough))


def _counting() -> Iterator[Check]:
    level = f"kernel.perf_event_paranoid is {kernel_setting('perf_event_paranoid')}"
    denial = _failure_of("PAGE_FAULTS")
    yield Check("perf_event_open", not denial, denial or f"allowed; {level}")
    failure = None if denial else _failure_of("CTX_SWITCHES")
    detail = "it needs perf_event_open" if denial else failure or "it can be counted"
    yield Check("kernel mode", None if denial else not failure, detail)
    pmus = ", ".join(pmu.name for pmu in core_pmus())
    failure = _failure_of("TOT_CYC") if pmus else NO_PMU
    yield Check("hardware counters", not failure, failure or f"through {pmus}")
    yield _user_space_reads()
    kinds, presets = core_kinds(), presets_here()
    titles = " and ".join(kind.core.title for kind in kinds)
    known = all(kind.core.name != UNKNOWN for kind in kinds)
    count = f"{sum(bool(preset.available) for preset in presets)} of {len(presets)} presets count"
    remedy = "; with no table of your own, only the kernel's generic events do" * (not known)
    yield Check("event table", known, f"{titles} ({kinds[0].cpu}): {count}{remedy}")
    found = libpfm.installed()
    detail = "vendors' event names work" if found else "install libpfm4 for vendors' event names"
    yield Check("libpfm4", found, detail)


def _hardware_source() -> Check:
    try:
        sampler = hardware_sampler(None, None)
        self_test(sampler)
        return Check("hardware source", True, sampler.source)
    except Error as error:
        return Check("hardware source", False, str(error))


def _clock_sources() -> Iterator[Check]:
    denial = why_no_timer()
    yield Check("timer source", not denial, denial or "it samples any program or process")
    rate = f"{1e9 / tick():.0f} samples a second"
    yield Check("signal source", True, f"{rate}, of dynamically linked commands and of Python")


def diagnose() -> list[Check]:
    cpus = len(os.sched_getaffinity(0))
    parallel = f"{cpus} allowed" + "; sharing shows only with two or more" * (cpus < 2)
    return [
        *_counting(),
        _hardware_source(),
        *_clock_sources(),
        _descriptors(),
        _buffers(),
        Check("CPUs", cpus > 1, parallel),
    ]

"""What works on this machine, found by trying it."""

import mmap
import os
import resource
import shutil
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import hwcount
from hwcount._util.faults import report_fault
from hwcount.counting.counts import Counts
from hwcount.counting.listing import presets_here
from hwcount.counting.meters import open_thread_counters
from hwcount.counting.plan import HARDWARE_ONLY, make_plan
from hwcount.counting.probe import try_group
from hwcount.errors import Error
from hwcount.events.cores import UNKNOWN
from hwcount.events.host import core_kinds
from hwcount.events.names import resolve
from hwcount.kernel.host.cpusets import cpuset_of
from hwcount.kernel.host.topology import online_cpus
from hwcount.kernel.known_work import Loop
from hwcount.kernel.perf import libpfm
from hwcount.kernel.perf.attr import DUMMY
from hwcount.kernel.perf.pmus import core_pmus
from hwcount.kernel.perf.refusals import NO_LOCKED_MEMORY, NO_PMU, explain_refusal, kernel_setting
from hwcount.kernel.perf.rings import RingMemoryError, Rings
from hwcount.kernel.shared.signal_ring import tick_ns
from hwcount.sources.live.hardware_events import hardware_sampler
from hwcount.sources.live.self_test import self_test
from hwcount.sources.live.timer import why_no_timer

_ROOMY_DESCRIPTORS = 256
_MODEL_TRIAL_EVENTS = ("TOT_INS", "L1_DCM")
_MODEL_TRIAL_ROUNDS = 10_000
_MODEL_TRIAL_SECONDS = 60


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool | None  # None: an earlier failure kept it from being tried
    detail: str  # with the least change that would help


class _Answer(NamedTuple):
    """A check without its name."""

    ok: bool | None
    detail: str


def _why_not_counted(name: str) -> str | None:
    """Returns why the event cannot be counted, or None if it can."""
    event = resolve(name)
    if event.absent:
        return event.absent
    for part in event.parts:
        for _, native in part:
            if failure := try_group([native]).failure:
                return failure
    return None


def _check_perf_event_open() -> _Answer:
    if denial := _why_not_counted("PAGE_FAULTS"):
        return _Answer(False, denial)
    level = kernel_setting("perf_event_paranoid")
    return _Answer(True, f"allowed; kernel.perf_event_paranoid is {level}")


def _check_kernel_mode(perf_event_open: Check) -> _Answer:
    if not perf_event_open.ok:
        return _Answer(None, "it needs perf_event_open")
    failure = _why_not_counted("CTX_SWITCHES")
    return _Answer(not failure, failure or "it can be counted")


def _check_hardware_counters() -> _Answer:
    pmus = ", ".join(pmu.name for pmu in core_pmus())
    failure = _why_not_counted("TOT_CYC") if pmus else NO_PMU
    return _Answer(not failure, failure or f"through {pmus}")


def _check_user_space_reads() -> _Answer:
    try:
        plan = make_plan(["TOT_CYC"], "raise", False, request=HARDWARE_ONLY)
        with closing(open_thread_counters(plan)) as counters:
            counters.read()
            system_reads = counters.system_reads
    except Error:
        return _Answer(None, "they need hardware counters")
    if system_reads < len(core_pmus()):
        return _Answer(True, "a region reads its counters with no system call")
    on_arm = kernel_setting("perf_user_access") is not None
    fix = "`sudo sysctl kernel.perf_user_access=1`" if on_arm else "1 in /sys/devices/cpu/rdpmc"
    return _Answer(False, f"each read is a system call; {fix} allows direct ones")


def _check_event_table() -> _Answer:
    kinds = core_kinds()
    presets = presets_here()
    titles = " and ".join(kind.core.title for kind in kinds)
    available = sum(bool(preset.available) for preset in presets)
    detail = f"{titles} ({kinds[0].cpu}): {available} of {len(presets)} presets count"
    known = all(kind.core.name != UNKNOWN for kind in kinds)
    if not known:
        detail += "; with no table of your own, only the kernel's generic events do"
    return _Answer(known, detail)


def _check_libpfm() -> _Answer:
    if libpfm.installed():
        return _Answer(True, "vendors' event names work")
    return _Answer(False, "install libpfm4 for vendors' event names")


def _check_hardware_source() -> _Answer:
    sampler = hardware_sampler(None, None)
    self_test(sampler, cpuset_of(os.getpid()))
    return _Answer(True, sampler.name)


def _check_timer_source() -> _Answer:
    denial = why_no_timer()
    return _Answer(not denial, denial or "it samples any program or process")


def _check_signal_source() -> _Answer:
    rate = f"{1e9 / tick_ns():.0f} samples a second"
    return _Answer(True, f"{rate}, of dynamically linked commands and of Python")


def _check_descriptors() -> _Answer:
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    enough = limit >= _ROOMY_DESCRIPTORS + len(online_cpus())
    detail = f"the limit is {limit}, and counting takes one for each event in each thread"
    if not enough:
        detail += "; raise `ulimit -n`"
    return _Answer(enough, detail)


def _check_locked_memory() -> _Answer:
    try:
        with Rings(lambda cpu: [[DUMMY]], [0], cpuset_of(os.getpid())) as rings:
            size = rings.ring_bytes + mmap.PAGESIZE
    except RingMemoryError:
        return _Answer(False, NO_LOCKED_MEMORY)
    except OSError as error:
        return _Answer(None, f"not tried: {explain_refusal(error)}")
    return _Answer(True, f"room for {size >> 10} KiB on each CPU")


def _check_cpus() -> _Answer:
    cpus = len(os.sched_getaffinity(0))
    if cpus < 2:
        return _Answer(False, f"{cpus} allowed; sharing shows only with two or more")
    return _Answer(True, f"{cpus} allowed")


def _judge_model_trial(counts: Counts, how: str) -> _Answer:
    if problems := [*counts.missing.values(), *counts.caveats.values()]:
        return _Answer(False, " ".join([f"{problems[0]}.", *counts.notes]))
    if not all(counts.values()):
        return _Answer(False, "the model ran, but it counted nothing")
    presets = sum(preset.in_model for preset in presets_here())
    return _Answer(True, f"{how} counts {presets} presets without a PMU")


def _check_modelled_blocks() -> _Answer:
    with hwcount.count(_MODEL_TRIAL_EVENTS, missing="skip", source="model") as counts:
        Loop.MIX.run(_MODEL_TRIAL_ROUNDS)
    return _judge_model_trial(counts, '`hwcount.count(..., source="model")`')


def _check_modelled_commands() -> _Answer:
    # The interpreter is sure to be here, but it is far more code to translate.
    command = ["true"] if shutil.which("true") else [sys.executable, "-I", "-S", "-c", ""]
    counts = hwcount.stat(
        command,
        events=_MODEL_TRIAL_EVENTS,
        missing="skip",
        timeout=_MODEL_TRIAL_SECONDS,
        source="model",
    )
    if counts.status:
        return _Answer(False, f"`{command[0]}` ended with status {counts.status} under the model")
    return _judge_model_trial(counts, "`hwcount stat --source model`")


def _run_check(name: str, check: Callable[[], _Answer]) -> Check:
    try:
        return Check(name, *check())
    except (Error, OSError) as error:
        return Check(name, False, str(error))
    except Exception as error:
        return Check(name, False, report_fault(error, "trying this"))


def diagnose() -> list[Check]:
    perf_event_open = _run_check("perf_event_open", _check_perf_event_open)
    others: dict[str, Callable[[], _Answer]] = {
        "kernel mode": partial(_check_kernel_mode, perf_event_open),
        "hardware counters": _check_hardware_counters,
        "user-space reads": _check_user_space_reads,
        "event table": _check_event_table,
        "libpfm4": _check_libpfm,
        "hardware source": _check_hardware_source,
        "timer source": _check_timer_source,
        "signal source": _check_signal_source,
        "file descriptors": _check_descriptors,
        "locked memory": _check_locked_memory,
        "CPUs": _check_cpus,
    }
    return [perf_event_open, *(_run_check(name, check) for name, check in others.items())]


def diagnose_model() -> list[Check]:
    """Runs the counting model, which leaves a translator that serves this process until it ends."""
    return [
        _run_check("modelled blocks", _check_modelled_blocks),
        _run_check("modelled commands", _check_modelled_commands),
    ]

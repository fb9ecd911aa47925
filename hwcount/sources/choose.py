"""Which source to sample with."""

import os
from dataclasses import replace

from hwcount.data.doubts import Cause, Doubt
from hwcount.defaults import SOURCES
from hwcount.errors import SourceUnavailable, UsageError
from hwcount.kernel.host.cpusets import cpuset_of
from hwcount.kernel.host.topology import cpu_list
from hwcount.kernel.process.programs import Program
from hwcount.kernel.process.targets import find_program
from hwcount.sources.live.hardware import hardware_sampler
from hwcount.sources.live.sampler import Sampler
from hwcount.sources.live.self_test import self_test
from hwcount.sources.live.signal import signal_sampler
from hwcount.sources.live.timer import timer_sampler, why_no_timer

_MAX_LATENCY = 0xFFFF


def exact_feed(source: str, command: list[str] | None, cache: str | None) -> str | None:
    """ "compiled" or "emulated", or None if the source is one that samples."""
    if source not in SOURCES:
        raise UsageError(f"the source must be one of {', '.join(SOURCES)}, not {source!r}")
    wanted = source in ("exact", "compiled", "emulated") or (source == "auto" and cache is not None)
    if command is None and wanted:
        raise UsageError("the exact source must start the program itself: give a command")
    if cache is not None and not wanted:
        raise UsageError(f"only the exact source models a cache, not {source}")
    if command is None or not (wanted or source == "auto"):
        return None
    instrumented = Program(find_program(command[0])).instrumented
    if source == "emulated" and instrumented:
        raise UsageError(f"{command[0]} was built with `hwcount cc`; use --source compiled")
    return "compiled" if instrumented or source == "compiled" else "emulated" if wanted else None


def ignored_options(feed: str | None, frequency: int | None, min_latency: int | None) -> list[str]:
    """Notes on the options of sampling that were given to the exact source."""
    given = {"--frequency": frequency, "--min-latency": min_latency}
    return [
        f"{flag} was ignored, because the exact source counts every access and takes no samples."
        for flag, value in given.items()
        if feed and value is not None
    ]


def clock_sampler(frequency: int | None, attaching: bool = False) -> Sampler:
    """The timer source, or else the signal source."""
    if attaching or not (denial := why_no_timer()):
        return timer_sampler(frequency)
    sampler = signal_sampler(frequency)
    note = f"The signal source was used, and the timer source would give more samples: {denial}."
    return replace(sampler, notes=(note, *sampler.notes))


def _without_latency(sampler: Sampler, min_latency: int | None) -> Sampler:
    if min_latency is None:
        return sampler
    note = f"--min-latency was ignored, because the {sampler.source} source measures no latency."
    return replace(sampler, notes=(*sampler.notes, note))


def _tested(sampler: Sampler, pid: int | None) -> Sampler:
    """Returns the hardware sampler with what its self-test measured, or raises SourceUnavailable
    if it would see less than the timer."""
    if unsampled := sampler.unsampled_cpus & cpuset_of(pid or os.getpid()):
        cpus = cpu_list(unsampled)
        raise SourceUnavailable(f"the {sampler.source} source cannot sample on CPUs {cpus}")
    undercounts = self_test(hardware_sampler(None, None))
    capabilities = replace(sampler.capabilities, undercounts_loads=False)
    return replace(sampler, undercounts=undercounts, capabilities=capabilities)


def _tested_or_doubted(sampler: Sampler, pid: int | None) -> Sampler:
    """The user asked for this source, so what speaks against it is only a doubt."""
    try:
        return _tested(sampler, pid)
    except SourceUnavailable as error:
        message = f"This run may have been missed, because {error}. Try `--source timer`."
        return replace(sampler, doubts=(Doubt(Cause.LOW_COVERAGE, message),))


def _best_sampler(frequency: int | None, min_latency: int | None, pid: int | None) -> Sampler:
    try:
        sampler = _tested(hardware_sampler(frequency, min_latency), pid)
    except SourceUnavailable as error:
        sampler = clock_sampler(frequency, attaching=pid is not None)
        notes = sampler.notes or (f"The timer source was used: {error}.",)
        return _without_latency(replace(sampler, notes=notes), min_latency)
    return replace(sampler, fallback=_without_latency(timer_sampler(frequency), min_latency))


def choose_sampler(
    source: str, frequency: int | None, min_latency: int | None, pid: int | None = None
) -> Sampler:
    """`pid` is that of the process to attach to, if any."""
    if min_latency is not None and not 0 <= min_latency <= _MAX_LATENCY:
        raise UsageError(f"the minimum latency must be from 0 to {_MAX_LATENCY} cycles")
    if source == "signal" and pid is not None:
        raise UsageError("the signal source must start the program itself: give a command")
    if source in ("timer", "signal"):
        sampler = timer_sampler(frequency) if source == "timer" else signal_sampler(frequency)
        return _without_latency(sampler, min_latency)
    if source == "auto":
        return _best_sampler(frequency, min_latency, pid)
    sampler = hardware_sampler(frequency, min_latency)
    if source not in ("hardware", sampler.source):
        raise SourceUnavailable(f"this CPU samples with {sampler.source}, not {source}")
    return _tested_or_doubted(sampler, pid)

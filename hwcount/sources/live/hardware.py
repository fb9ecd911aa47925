"""The hardware source: the CPU samples loads and stores, with their exact addresses."""

import os
from dataclasses import replace

from hwcount.data.access_ops import READ
from hwcount.data.doubts import Cause, Doubt
from hwcount.errors import SourceUnavailable
from hwcount.kernel.host.cpusets import cpuset_of
from hwcount.kernel.host.topology import cpu_list
from hwcount.kernel.perf.attr import EventKey
from hwcount.kernel.process.descendants import descendants
from hwcount.sources.base import SourceRequest
from hwcount.sources.live.hardware_events import hardware_sampler
from hwcount.sources.live.perf_source import PerfSource, faults_as_unavailable
from hwcount.sources.live.sampler import Sampler, check_sampling_request
from hwcount.sources.live.self_test import self_test


def _requested_sampler(request: SourceRequest) -> Sampler:
    check_sampling_request(request)
    return hardware_sampler(request.frequency, request.min_latency)


def _target_cpus(pid: int | None) -> set[int]:
    """Returns the CPUs on which the events will open. A command inherits this process's cpuset."""
    if pid is None:
        return cpuset_of(os.getpid())
    return cpuset_of(pid).union(*map(cpuset_of, descendants(pid)))


def _load_events(sampler: Sampler, cpus: set[int]) -> set[EventKey]:
    codes: set[EventKey] = set()
    for cpu in cpus:
        for group in sampler.groups(cpu):
            codes.update(attr.code for attr in group)
    return {code for code in codes if sampler.operations.get(code) == READ}


def _calibrate(sampler: Sampler, pid: int | None) -> Sampler:
    """Returns the sampler with what the self-test measured.

    Raises SourceUnavailable if it would see less of the process than the timer source.
    """
    target_cpus = _target_cpus(pid)
    unsampled = sampler.unsampled_cpus & target_cpus
    if unsampled:
        cpus = cpu_list(unsampled)
        raise SourceUnavailable(f"the {sampler.name} source cannot sample on CPUs {cpus}")
    # The test has the default options, since the user's might rightly skip its loop.
    undercounts = self_test(hardware_sampler(None, None), target_cpus)
    unmeasured = _load_events(sampler, target_cpus) - undercounts.keys()
    capabilities = replace(sampler.capabilities, undercounts_loads=bool(unmeasured))
    return replace(sampler, undercounts=undercounts, capabilities=capabilities)


def tested_hardware_sampler(request: SourceRequest) -> Sampler:
    """Returns a sampler that has passed its self-test, or raises SourceUnavailable."""
    with faults_as_unavailable("testing the PMU"):
        return _calibrate(_requested_sampler(request), request.pid)


def hardware_source(request: SourceRequest, kind: str | None = None) -> PerfSource:
    """Returns the source for a user who asked for it, so a failed self-test is only a doubt.

    `kind` is "pebs", "ibs" or "spe" if no other will do.
    """
    sampler = _requested_sampler(request)
    if kind is not None and kind != sampler.name:
        raise SourceUnavailable(f"this CPU samples with {sampler.name}, not {kind}")
    try:
        sampler = _calibrate(sampler, request.pid)
    except SourceUnavailable as error:
        message = f"Sharing may have been missed, because {error}. Try `--source timer`."
        sampler = replace(sampler, doubts=(Doubt(Cause.LOW_COVERAGE, message),))
    return PerfSource(sampler)

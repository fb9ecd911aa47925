"""The hardware source: the CPU samples loads and stores, with their exact addresses."""

import os
from dataclasses import replace

from hwcount.data.doubts import Cause, Doubt
from hwcount.errors import SourceUnavailable
from hwcount.kernel.host.cpusets import cpuset_of
from hwcount.kernel.host.topology import cpu_list
from hwcount.sources.base import SourceRequest
from hwcount.sources.live.hardware_events import hardware_sampler
from hwcount.sources.live.perf_source import PerfSource, faults_as_unavailable
from hwcount.sources.live.sampler import Sampler, check_sampling_request
from hwcount.sources.live.self_test import self_test


def _requested_sampler(request: SourceRequest) -> Sampler:
    check_sampling_request(request)
    return hardware_sampler(request.frequency, request.min_latency)


def _calibrate(sampler: Sampler, pid: int | None) -> Sampler:
    """Returns the sampler with what the self-test measured.

    Raises SourceUnavailable if it would see less of the process than the timer source.
    """
    unsampled = sampler.unsampled_cpus & cpuset_of(pid or os.getpid())
    if unsampled:
        cpus = cpu_list(unsampled)
        raise SourceUnavailable(f"the {sampler.name} source cannot sample on CPUs {cpus}")
    # The test has the default options, since the user's might rightly skip its loop.
    undercounts = self_test(hardware_sampler(None, None))
    capabilities = replace(sampler.capabilities, undercounts_loads=False)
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

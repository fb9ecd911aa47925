"""Which source to sample with."""

from dataclasses import replace

from hwcount.defaults import SOURCES
from hwcount.errors import SourceUnavailable, UsageError
from hwcount.sources.hardware import hardware_sampler
from hwcount.sources.samplers import Sampler
from hwcount.sources.timer import timer_sampler

_HIGHEST_LATENCY = 0xFFFF


def choose_sampler(source: str, frequency: int | None, min_latency: int | None) -> Sampler:
    if source not in SOURCES:
        raise UsageError(f"the source must be one of {', '.join(SOURCES)}, not {source!r}")
    if min_latency is not None and not 0 <= min_latency <= _HIGHEST_LATENCY:
        raise UsageError(f"the minimum latency must be from 0 to {_HIGHEST_LATENCY} cycles")
    if source == "timer":
        return timer_sampler(frequency)
    try:
        sampler = hardware_sampler(frequency, min_latency)
    except SourceUnavailable as error:
        if source != "auto":
            raise
        return replace(timer_sampler(frequency), notes=(f"The timer source was used: {error}.",))
    if source not in ("auto", "hardware", sampler.source):
        raise SourceUnavailable(f"this CPU samples with {sampler.source}, not {source}")
    return sampler

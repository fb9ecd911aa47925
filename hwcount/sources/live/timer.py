"""The timer source: sample registers on the CPU-time clock, and decode the addresses later."""

from collections.abc import Sequence
from dataclasses import replace

from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.kernel.perf.attr import (
    SOFTWARE_CPU_CLOCK,
    TYPE_SOFTWARE,
    Attr,
    open_error,
)
from hwcount.kernel.perf.refusals import explain_refusal
from hwcount.sources.base import SourceRequest
from hwcount.sources.live.perf_source import PerfSource
from hwcount.sources.live.sampler import (
    SIDEBAND,
    USER_MODE,
    WHO_AND_WHEN,
    WITH_STACK,
    Sampler,
    check_sampling_request,
    checked_frequency,
    ignored_latency_notes,
    in_ring,
)

# Not a round number, so that it does not keep step with the program's own timers.
FREQUENCY = 997
CAPABILITIES = Capabilities(Evidence.CLOCK_SAMPLES)


def timer_attr(frequency: int) -> Attr:
    clock = Attr(TYPE_SOFTWARE, SOFTWARE_CPU_CLOCK, USER_MODE, round(1e9 / frequency))
    return in_ring(clock, WHO_AND_WHEN | WITH_STACK, SIDEBAND)


def _with_period_for_cpu(attr: Attr, cpu: int) -> Attr:
    """Returns the event with a period that is up to 1.6% off, by an amount that depends on the CPU.

    The CPUs' timers then drift past each other. So now and then two threads are sampled at almost
    the same moment, which shows whether they take turns.
    """
    steps = (7 * cpu + 4) % 16 - 8  # from -8 to 7, and far apart for neighbouring CPUs
    return replace(attr, period=attr.period + attr.period * steps // 500)


def timer_sampler(frequency: int | None) -> Sampler:
    attr = timer_attr(checked_frequency(frequency, FREQUENCY))
    return Sampler(
        "timer",
        CAPABILITIES,
        lambda cpu: [[_with_period_for_cpu(attr, cpu)]],
        clock_period_ns=attr.period,
    )


def timer_source(request: SourceRequest, notes: Sequence[str] = ()) -> PerfSource:
    check_sampling_request(request)
    sampler = timer_sampler(request.frequency)
    notes = (*notes, *ignored_latency_notes(sampler.name, request))
    return PerfSource(replace(sampler, notes=notes))


def why_no_timer() -> str | None:
    """Returns why the kernel refuses the timer's event, or None if it opens."""
    error = open_error([timer_attr(FREQUENCY)])
    return explain_refusal(error) if error else None

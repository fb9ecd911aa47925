"""The timer source: sample registers on the CPU-time clock, and decode the addresses later."""

from dataclasses import replace

from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.decoding import host_architecture
from hwcount.kernel.perf.attr import SOFTWARE_CPU_CLOCK, TYPE_SOFTWARE, Attr, Sample, open_error
from hwcount.kernel.perf.refusals import explain_refusal
from hwcount.sources.live.sampler import (
    SIDEBAND,
    USER_MODE,
    WHO_AND_WHEN,
    Sampler,
    checked_frequency,
    in_ring,
)

# Not a round number, so that it does not keep step with the program's own timers.
FREQUENCY = 997
STACK_BYTES = 512
CAPABILITIES = Capabilities(Evidence.CLOCK_SAMPLES)


def timer_attr(frequency: int) -> Attr:
    registers = sum(1 << bit for bit in host_architecture().registers.values())
    clock = Attr(TYPE_SOFTWARE, SOFTWARE_CPU_CLOCK, USER_MODE, round(1e9 / frequency))
    attr = in_ring(clock, WHO_AND_WHEN | Sample.REGS_USER | Sample.STACK_USER, SIDEBAND)
    return replace(attr, registers=registers, stack_bytes=STACK_BYTES)


def _detuned(attr: Attr, cpu: int) -> Attr:
    """With periods up to 1.6% apart, the CPUs' timers drift past each other. So now and then two
    threads are sampled at almost the same moment, which shows whether they take turns."""
    return replace(attr, period=attr.period + attr.period * ((7 * cpu + 4) % 16 - 8) // 500)


def timer_sampler(frequency: int | None) -> Sampler:
    attr = timer_attr(checked_frequency(frequency, FREQUENCY))
    return Sampler("timer", CAPABILITIES, lambda cpu: [[_detuned(attr, cpu)]], attr.period)


def why_no_timer() -> str | None:
    error = open_error([timer_attr(FREQUENCY)])
    return explain_refusal(error) if error else None

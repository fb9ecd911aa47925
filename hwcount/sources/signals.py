"""The signal source: the timer source's samples, taken by a signal handler in the program."""

from contextlib import ExitStack, closing

from hwcount.kernel import signal_ring
from hwcount.kernel.signal_ring import SignalRing
from hwcount.sources.preload import add_library, why_no_preload
from hwcount.sources.samplers import Sampler
from hwcount.sources.timer import FREQUENCY, timer_attr


def signal_sampler(frequency: int | None) -> Sampler:
    period = signal_ring.tick()
    fixed = f"The signal source samples at the kernel's tick, {1e9 / period:.0f} Hz here."
    layout = timer_attr(FREQUENCY)
    return Sampler("signal", lambda cpu: [[layout]], period, notes=(fixed,) * bool(frequency))


def ring_for(
    program: str, environment: dict[str, str], notes: list[str], cleanup: ExitStack
) -> SignalRing:
    ring = cleanup.enter_context(closing(SignalRing()))
    if reason := why_no_preload(program):
        notes.append(
            f"The signal source cannot reach this program: {reason}. `--source exact` may."
        )
    else:
        add_library("libhwcount_signal", environment, cleanup)
        environment[signal_ring.VARIABLE] = ring.path
    return ring

"""The signal source: the timer source's samples, taken by a signal handler in the program."""

from collections.abc import Sequence
from dataclasses import replace

from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.data.doubts import Cause, Doubt
from hwcount.kernel.process.programs import MissedPrograms, Obstacle
from hwcount.kernel.shared import signal_ring
from hwcount.kernel.shared.signal_ring import MissedThreads
from hwcount.launch.preload import explained
from hwcount.process_map.capture import Capture
from hwcount.sources.live.sampler import Sampler
from hwcount.sources.live.timer import FREQUENCY, timer_attr

# The samples and the kernel's account of user time both count ticks, so they agree this well.
CAPABILITIES = Capabilities(Evidence.CLOCK_SAMPLES, fixed_rate=True, needs_preload=True)
_SLACK, _SLACK_SECONDS = 0.05, 0.03
_MISSED_THREADS = {
    MissedThreads.NO_TIMER: Doubt(
        Cause.UNSEEN_CODE,
        "The signal source could not give every thread a timer; raise `ulimit -i`.",
    ),
    MissedThreads.BLOCKS_SIGNAL: Doubt(
        Cause.UNSEEN_CODE, "The signal source cannot reach threads that block every signal."
    ),
    MissedThreads.IN_NAMESPACE: Doubt(
        Cause.PID_NAMESPACE,
        "The signal source cannot reach threads in a PID namespace with a /proc of its own.",
    ),
    MissedThreads.TRACED: Doubt(
        Cause.UNSEEN_CODE,
        "The signal source leaves out programs that a debugger or tracer starts, because each "
        "signal would stop them.",
    ),
}


def signal_sampler(frequency: int | None) -> Sampler:
    period = signal_ring.tick()
    fixed = f"The signal source samples at the kernel's tick, {1e9 / period:.0f} Hz here."
    layout = timer_attr(FREQUENCY)
    return Sampler(
        "signal", CAPABILITIES, lambda cpu: [[layout]], period, notes=(fixed,) * bool(frequency)
    )


def _about_program(missed: MissedPrograms) -> Doubt:
    message = f"The signal source cannot reach {explained(missed)}."
    if missed.obstacle is Obstacle.PID_NAMESPACE:
        return Doubt(Cause.PID_NAMESPACE, f"{message} Run hwcount inside that namespace.")
    if missed.obstacle in (Obstacle.STATIC, Obstacle.OTHER_LIBC):
        message += " `--source exact` may."
    return Doubt(Cause.UNSEEN_CODE, message)


def with_unreached(
    capture: Capture, programs: Sequence[MissedPrograms], threads: MissedThreads
) -> Capture:
    """What the source could not reach is a doubt. Nobody collects the time of an orphan, or of a
    child whose parent ignores SIGCHLD, so a full account of the time excuses only threads."""
    run, doubts = capture.run, list(map(_about_program, programs))
    user_seconds = run.user_seconds or 0
    unsampled = user_seconds - (len(capture.samples) + run.lost) * (run.typical_gap_ns or 0) / 1e9
    accounted = unsampled <= _SLACK_SECONDS + _SLACK * user_seconds
    if accounted:
        threads &= ~(MissedThreads.NO_TIMER | MissedThreads.BLOCKS_SIGNAL)
    doubts += [doubt for why, doubt in _MISSED_THREADS.items() if why in threads]
    if not accounted:
        lead = f"{unsampled:.2f} s of the program's user time gave no samples."
        doubts = [Doubt(doubt.cause, f"{lead} {doubt.message}") for doubt in doubts]
    return replace(capture, run=replace(run, doubts=[*run.doubts, *doubts]))

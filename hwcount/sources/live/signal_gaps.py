"""Doubts about the threads, programs and children that the signal source cannot reach."""

import resource
from collections.abc import Sequence
from dataclasses import replace

from hwcount.data.doubts import Cause, Doubt
from hwcount.kernel.process.descendants import own_descendants_seconds
from hwcount.kernel.process.programs import MissedPrograms, Obstacle
from hwcount.kernel.shared.signal_ring import MissedThreads
from hwcount.launch.preload import describe_missed
from hwcount.process_map.capture import Capture

# The samples and the kernel's account of user time both count ticks, so they agree this well.
_SLACK_SHARE = 0.05
_SLACK_SECONDS = 0.03
_NOTABLE_CHILD_SECONDS = 0.03  # of user time, which the kernel counts in hundredths
_THREAD_DOUBTS = {
    MissedThreads.NO_TIMER: Doubt(
        Cause.UNSEEN_CODE,
        "The signal source could not give every thread a timer. Raise `ulimit -i`.",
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


def _faults_of_ended_children() -> int:
    """Returns a count that every child adds to, however brief it is."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


class ChildWork:
    """What this process's children do from now on. A `with` block cannot sample them."""

    def __init__(self) -> None:
        self._seconds_before = own_descendants_seconds()
        self._faults_before = _faults_of_ended_children()

    def doubts(self) -> list[Doubt]:
        seconds = own_descendants_seconds() - self._seconds_before
        if seconds > _NOTABLE_CHILD_SECONDS:
            message = (
                f"Child processes worked for {seconds:.2f} s. In a `with` block, the signal "
                "source cannot follow them. Run the program under `hwcount sharing` instead."
            )
        elif _faults_of_ended_children() > self._faults_before:
            message = (
                "The block ran child processes. The signal source cannot follow what they may "
                "have left running. Run the program under `hwcount sharing` instead."
            )
        else:
            return []
        return [Doubt(Cause.UNSEEN_CODE, message)]


def _program_doubt(missed: MissedPrograms) -> Doubt:
    message = f"The signal source cannot reach {describe_missed(missed)}."
    if missed.obstacle is Obstacle.PID_NAMESPACE:
        return Doubt(Cause.PID_NAMESPACE, f"{message} Run hwcount inside that namespace.")
    if missed.obstacle in (Obstacle.STATIC, Obstacle.OTHER_LIBC):
        message += " `--source exact` may be able to."
    return Doubt(Cause.UNSEEN_CODE, message)


def with_unreached(
    capture: Capture, programs: Sequence[MissedPrograms], threads: MissedThreads
) -> Capture:
    """Returns the capture with a doubt for each thing that the source could not reach.

    If the samples account for all of the user time, unreached threads did no work and are excused.
    Programs never are: nobody collects the time of an orphan, or of a child whose parent ignores
    SIGCHLD.
    """
    run = capture.run
    user_seconds = run.user_seconds or 0
    sampled_seconds = (len(capture.samples) + run.lost) * (run.typical_gap_ns or 0) / 1e9
    unsampled_seconds = user_seconds - sampled_seconds
    all_accounted_for = unsampled_seconds <= _SLACK_SECONDS + _SLACK_SHARE * user_seconds
    if all_accounted_for:
        threads &= ~(MissedThreads.NO_TIMER | MissedThreads.BLOCKS_SIGNAL)

    doubts = [_program_doubt(missed) for missed in programs]
    doubts += [doubt for reason, doubt in _THREAD_DOUBTS.items() if reason in threads]
    if not all_accounted_for:
        lead = f"{unsampled_seconds:.2f} s of the program's user time gave no samples."
        doubts = [Doubt(doubt.cause, f"{lead} {doubt.message}") for doubt in doubts]
    return replace(capture, run=replace(run, doubts=[*run.doubts, *doubts]))

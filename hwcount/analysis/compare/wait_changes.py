"""Whether the threads wait more or less at each place."""

from dataclasses import dataclass, field

from hwcount.analysis.classify import thresholds
from hwcount.analysis.compare.changes import WORST_FIRST, Change, WaitChange, WaitTime
from hwcount.analysis.compare.measured_run import MeasuredRun
from hwcount.analysis.compare.stable_names import stable_function
from hwcount.analysis.compare.weak_runs import why_failed, why_kept_apart
from hwcount.analysis.waits.advice import STRAGGLER
from hwcount.data.doubts import Cause

SERIAL = "serial"
_PARTLY_UNSEEN = (Cause.DROPPED, Cause.CUT_SHORT, Cause.STILL_RUNNING, Cause.UNSEEN_CODE)
_MOVED = "The threads wait about as long in all, so this waiting has only moved."
_TOO_SMALL = "The change is too small to tell from the noise."
_SLOW_CPU = (
    "Some threads finished before others. On a shared machine, one slow CPU can explain this much."
)


@dataclass
class _Waits:
    """One run's waits, by their ids."""

    run: MeasuredRun
    which: str  # "earlier" or "later"
    times: dict[str, WaitTime] = field(default_factory=dict)
    objects: dict[str, str] = field(default_factory=dict)
    # The share that each wait for the slowest thread could have with evenly divided work.
    by_slow_cpu: dict[str, float] = field(default_factory=dict)

    def time(self, wait_id: str) -> WaitTime:
        return self.times.get(wait_id, WaitTime(0, 0))

    @property
    def seconds(self) -> float:
        return sum(time.seconds for time in self.times.values())

    def add(self, wait_id: str, seconds: float, whole: float) -> None:
        seconds += self.time(wait_id).seconds
        self.times[wait_id] = WaitTime(seconds, seconds / whole)


def _waits_of(run: MeasuredRun, which: str) -> _Waits:
    waits = _Waits(run, which)
    thread_seconds = sum(waiting.thread_seconds for waiting in run.waitings)
    wall_seconds = sum(waiting.seconds for waiting in run.waitings)
    overrun = 1 - 1 / thresholds.SLOW_CPU_FACTOR
    for waiting in run.waitings:
        for wait in waiting.waits:
            wait_id = (
                f"{wait.kind}@{stable_function(wait.function)}" if wait.function else wait.kind
            )
            waits.add(wait_id, wait.share * waiting.thread_seconds, thread_seconds)
            if wait.object:
                waits.objects.setdefault(wait_id, wait.object)
            if wait.kind in ("barrier", "join"):
                waits.by_slow_cpu[wait_id] = overrun * (1 - 1 / waiting.threads)
        if waiting.alone:
            waits.add(SERIAL, waiting.alone * waiting.seconds, wall_seconds)
        if waiting.serial_advice == STRAGGLER:
            waits.by_slow_cpu[SERIAL] = overrun
    return waits


def _why_unreliable(wait_id: str, waits: _Waits, other: _Waits) -> str | None:
    run = waits.run
    for doubt in run.summary.doubts:
        if doubt.cause in _PARTLY_UNSEEN:
            return f"Some of the {waits.which} run was not seen. {doubt.message}"
    if run.is_serial and wait_id != SERIAL:
        return f"The {waits.which} run had only one thread at a time."
    return why_failed(run, other.run, waits.which) or why_kept_apart(run, waits.which)


def _judge(
    wait_id: str, before: _Waits, after: _Waits, tolerance: float
) -> tuple[Change, str | None]:
    if why := _why_unreliable(wait_id, before, after) or _why_unreliable(wait_id, after, before):
        return "unknown", why
    less, more = sorted((before, after), key=lambda waits: waits.time(wait_id).seconds)
    small, large = less.time(wait_id), more.time(wait_id)
    if large.seconds <= small.seconds * thresholds.CHANGED_WAIT_FACTOR * (1 + tolerance):
        return "same", None
    difference = large.seconds - small.seconds
    if (
        large.share < thresholds.MIN_CHANGED_WAIT_SHARE
        or difference < thresholds.MIN_CHANGED_WAIT_SECONDS
    ):
        return "unknown", _TOO_SMALL
    if large.share <= more.by_slow_cpu.get(wait_id, 0):
        return "unknown", _SLOW_CPU
    if more.seconds - less.seconds < difference / 2:
        return "unknown", _MOVED
    is_absent = small.share < thresholds.MAX_ABSENT_WAIT_SHARE
    if more is after:
        return "new" if is_absent else "worse", None
    is_long_enough = (after.run.summary.total or 0) >= thresholds.CLEAN_SAMPLES
    return "fixed" if is_absent and is_long_enough else "better", None


def compare_waits(earlier: MeasuredRun, later: MeasuredRun, tolerance: float) -> list[WaitChange]:
    """Returns the waits that matter in either run, the worst change first."""
    if not (earlier.waitings and later.waitings) or (earlier.is_serial and later.is_serial):
        return []
    before, after = _waits_of(earlier, "earlier"), _waits_of(later, "later")
    notable = dict.fromkeys(
        wait_id
        for wait_id, time in (*after.times.items(), *before.times.items())
        if not wait_id.startswith("other")  # such as sleep or input, which is not for a thread
        and time.share >= thresholds.MIN_LEADING_LOSS
        and time.seconds >= thresholds.MIN_CHANGED_WAIT_SECONDS
    )
    objects = before.objects | after.objects
    changes = []
    for wait_id in notable:
        change, why = _judge(wait_id, before, after, tolerance)
        times = before.times.get(wait_id), after.times.get(wait_id)
        changes.append(WaitChange(wait_id, change, *times, why, objects.get(wait_id)))
    return sorted(changes, key=lambda one: WORST_FIRST.index(one.change))

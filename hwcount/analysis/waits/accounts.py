"""The totals of the threads' states."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from hwcount._util.columns import Column, distinct_values, groups
from hwcount.analysis.classify import thresholds
from hwcount.analysis.results import Location
from hwcount.analysis.waits import advice
from hwcount.analysis.waits.moments import Moments, State, ThreadStates
from hwcount.analysis.waits.results import SerialFunction, ThreadTimes, Times, Wait, Waiting
from hwcount.analysis.waits.sightings import WaitPlace, lock_title
from hwcount.data.capabilities import Evidence
from hwcount.data.recording import Recording

_MAX_SERIAL_FUNCTIONS = 10
_MAX_LISTED_THREADS = 1000
_MAX_NAMED_STACKS = 2000
_NO_CLOCK = (
    "The hardware samples memory accesses and not time, so spinning and stalls count as work. "
    "`--source timer` tells them apart."
)
_NO_SWITCHES = (
    "The {source} source does not see the kernel switch threads. Time without samples counts as "
    "blocked if the thread was seen blocked about then, and is otherwise unknown."
)
_NO_STACKS = (
    "No thread was seen while it was blocked, so such waits have no kind and no line. They were "
    "too brief, or reading /proc/PID/syscall is not permitted."
)


def _own_location(recording: Recording, sample: int) -> Location:
    """Returns the user's outermost function at a sample, or the one that called its library.

    That may have been inlined into a library's function, as a std::thread's is.
    """
    catalogue, samples = recording.catalogue, recording.samples
    calls = (samples.code[sample], *catalogue.call_chains[samples.callers[sample]])
    frames = (frame for number in calls for frame in reversed(catalogue.code[number].frames))
    frame = next((one for one in frames if not one.library), catalogue.code[calls[0]].frames[-1])
    return Location(frame.function, frame.file, frame.line)


def _lines_by_function(recording: Recording, samples: Column) -> dict[str, Counter[Location]]:
    samples = samples[samples >= 0]
    stride = len(samples) // _MAX_NAMED_STACKS + 1
    lines: dict[str, Counter[Location]] = defaultdict(Counter)
    for sample in samples[::stride].tolist():
        location = _own_location(recording, sample)
        lines[location.function][location] += stride
    return dict(sorted(lines.items(), key=lambda item: -item[1].total()))


class Accounts:
    def __init__(self, recording: Recording, states: ThreadStates) -> None:
        self._recording, self._states = recording, states
        self._active: Moments = states.moments.take(states.moments.state != State.IDLE)
        self._has_clock = recording.catalogue.run.capabilities.evidence is Evidence.CLOCK_SAMPLES
        assert recording.scheduling
        self._has_switches = not recording.catalogue.run.capabilities.infers_pauses
        self._has_stacks = bool(len(recording.scheduling.stacks))
        self._active_by_step = np.bincount(self._active.step)
        self._workers_by_step = np.bincount(self._active.step, self._active.at_work)
        self._wall_steps = int(np.count_nonzero(self._active_by_step))

    def _times(self, states: Column, unit: float) -> Times:
        counts = np.bincount(states, minlength=len(State)) * unit
        times = Times(*(round(float(count), 6) for count in counts[: State.IDLE]))
        if not self._has_clock:
            times = replace(times, stalled=None, spinning=None)
        return times if self._has_switches else replace(times, ready=None)

    def _by_thread(self) -> list[ThreadTimes]:
        lives, moments = self._states.lives, self._states.moments
        seconds, names = self._states.step_ns / 1e9, self._recording.catalogue.thread_names
        longest = np.argsort(-np.bincount(self._active.life, minlength=len(lives)), kind="stable")
        moments = moments.take(np.isin(moments.life, longest[:_MAX_LISTED_THREADS]))
        found = []
        for life, rows in groups(moments.life):
            pid, tid, states = int(lives.pid[life]), int(lives.tid[life]), moments.state[rows]
            idle = round(float(np.count_nonzero(states == State.IDLE) * seconds), 6)
            found.append(ThreadTimes(pid, tid, names.get(tid), idle, self._times(states, seconds)))
        return found

    def _is_uneven(self, waiting: Moments) -> bool:
        """Compares the threads that had something to do while these waited."""
        meanwhile = self._active.life[np.isin(self._active.step, waiting.step)]
        present = np.bincount(meanwhile)
        parts = np.bincount(waiting.life, minlength=len(present)) / np.maximum(present, 1)
        # Many brief threads that seldom wait count as one that lasts.
        seldom_waits = parts < thresholds.UNEVEN_WAIT_PART * parts[waiting.life].mean()
        return bool(present[seldom_waits].sum() >= present.max() / 2)

    def _wait(self, numbers: list[int]) -> Wait:
        waiting = self._active.take(np.isin(self._active.wait, numbers))
        places = self._states.places
        counts = Counter(waiting.wait.tolist())
        place = places[counts.most_common(1)[0][0]]
        names = [
            places[number].object for number, _ in counts.most_common() if places[number].object
        ]
        location = place.location
        return Wait(
            kind=place.kind,
            share=len(waiting) / len(self._active),
            spinning=bool(np.mean(waiting.state == State.SPINNING) > thresholds.MAJORITY_PART),
            object=names[0] if names else lock_title(place.entry, None),
            tids=distinct_values(self._states.lives.tid[waiting.life]).tolist(),
            function=location.function if location else None,
            file=location.file if location else None,
            line=location.line if location else None,
            advice=advice.advise_on_wait(place, self._is_uneven(waiting)),
        )

    def _waits(self) -> list[Wait]:
        """The places of one line are one wait, which goes by its most used object."""
        counts = np.bincount(self._active.wait + 1, minlength=1 + len(self._states.places))[1:]
        alike: dict[WaitPlace, list[int]] = defaultdict(list)
        for number, place in enumerate(self._states.places):
            alike[WaitPlace(place.kind, place.location)].append(number)
        least = max(thresholds.MIN_WAIT_SHARE * len(self._active), 1)
        waits = [
            self._wait(numbers) for numbers in alike.values() if counts[numbers].sum() >= least
        ]
        return sorted(waits, key=lambda wait: -wait.share)

    def _imbalance(self) -> float | None:
        """It is of the work that was done while other threads had something to do, or had ended."""
        active = self._active
        has_company = self._active_by_step[active.step] > 1
        lifetimes = np.bincount(active.life[has_company])
        if np.count_nonzero(lifetimes) < 2:
            return None
        peers = np.flatnonzero(lifetimes >= thresholds.MIN_WORK_PART * lifetimes.max())
        is_first_thread = (self._states.lives.pid == self._states.lives.tid)[active.life]
        counted = active.at_work & (has_company | ~is_first_thread)
        work = np.bincount(active.life, counted)[peers]
        return float(1 - work.mean() / work.max()) if work.any() else None

    def _serial_advice(self) -> str | None:
        active, lives = self._active, self._states.lives
        alone = active.take(active.at_work & (self._active_by_step[active.step] == 1))
        in_parallel = active.take(active.at_work & (self._workers_by_step[active.step] > 1))
        if not len(alone) or not len(in_parallel):
            return None
        function = next(iter(_lines_by_function(self._recording, alone.sample)), None)
        parallel_function = next(
            iter(_lines_by_function(self._recording, in_parallel.sample)), None
        )
        # It is a straggler if others that worked beside it on the same thing have ended.
        last_ends = lives.end[distinct_values(in_parallel.life)]
        others_ended = (
            np.mean(alone.step * self._states.step_ns > last_ends.min()) > thresholds.MAJORITY_PART
        )
        return advice.STRAGGLER if function == parallel_function and others_ended else advice.SERIAL

    def _serial_steps(self) -> int:
        """Turns that are shorter than the sampling period make the threads' states seem unrelated.

        So a moment at which all seem to spin is set off against one at which several seem to work.
        """
        workers = self._workers_by_step
        spinners = np.bincount(self._active.step, self._active.state == State.SPINNING)
        all_spin = np.count_nonzero((workers == 0) & (spinners > 1))
        return int(
            np.count_nonzero(workers == 1) + 2 * min(all_spin, np.count_nonzero(workers == 2))
        )

    def _serial_functions(self, serial: float) -> list[SerialFunction]:
        active = self._active
        is_serial = active.at_work & (self._workers_by_step[active.step] == 1)
        lines = _lines_by_function(self._recording, active.sample[is_serial])
        total = sum(own.total() for own in lines.values())
        found = [
            SerialFunction(serial * own.total() / total, **vars(own.most_common(1)[0][0]))
            for own in list(lines.values())[:_MAX_SERIAL_FUNCTIONS]
        ]
        return [one for one in found if one.share >= thresholds.MIN_WAIT_SHARE]

    def _caveats(self) -> list[str]:
        caveats = [] if self._has_clock else [_NO_CLOCK]
        if not self._has_switches:
            caveats.append(_NO_SWITCHES.format(source=self._recording.catalogue.run.source))
        elif (
            not self._has_stacks
            and np.mean(self._active.state == State.BLOCKED) >= thresholds.MIN_LEADING_LOSS
        ):
            caveats.append(_NO_STACKS)
        return caveats

    def _most_at_once(self) -> int:
        """A moment at which one thread takes over from another does not count."""
        counts = self._active_by_step[self._active_by_step > 0]
        return int(np.quantile(counts, 1 - thresholds.MIN_WORK_PART, method="higher"))

    def waiting(self) -> Waiting | None:
        """Returns None if no thread had anything to do at any moment."""
        if not self._wall_steps:
            return None
        serial = self._serial_steps() / self._wall_steps
        is_alone = (self._workers_by_step == 1) & (self._active_by_step == 1)
        return Waiting(
            threads=self._most_at_once(),
            useful=float(self._workers_by_step.sum() / self._wall_steps),
            serial=serial,
            alone=float(is_alone.sum() / self._wall_steps),
            imbalance=self._imbalance(),
            seconds=float(self._wall_steps * self._states.step_ns / 1e9),
            thread_seconds=len(self._active) * self._states.step_ns / 1e9,
            shares=self._times(self._active.state, 1 / len(self._active)),
            waits=self._waits(),
            serial_functions=self._serial_functions(serial),
            serial_advice=self._serial_advice(),
            by_thread=self._by_thread(),
            caveats=self._caveats(),
        )

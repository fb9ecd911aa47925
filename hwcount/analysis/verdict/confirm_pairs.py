"""Which of the further runs of `--confirm` can be compared.

They come in pairs: one with the threads free, and one with them all on one CPU, where they cannot
contend.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from hwcount.analysis.classify import thresholds
from hwcount.data.recording import ConfirmRun, Recording


class RunPair(NamedTuple):
    free: ConfirmRun
    pinned: ConfirmRun


class SpeedupUnknown(Exception):
    """Its message is whole sentences that say why the runs give no estimate."""


def count_samples(run: ConfirmRun, functions: Iterable[int]) -> int:
    return sum(sum(run.samples_by_function.get(function_id, [])) for function_id in functions)


def _count_busy_threads(run: ConfirmRun, functions: Iterable[int]) -> int:
    by_thread: Counter[int] = Counter()
    for function_id in functions:
        for thread, count in enumerate(run.samples_by_function.get(function_id, [])):
            by_thread[thread] += count
    busy_count = thresholds.BUSY_THREAD_PART * max(by_thread.values(), default=0)
    return sum(count > busy_count for count in by_thread.values())


def count_contended_samples(pair: RunPair, functions: set[int]) -> float:
    """Returns how many samples of the pinned run were taken before its threads were pinned.

    While some threads ran on other CPUs, one more contended with them from the chosen CPU.
    """
    escaped = sum(pair.pinned.escaped.get(function_id, 0) for function_id in functions)
    threads = max(_count_busy_threads(pair.free, functions), 2)
    return min(escaped * threads / (threads - 1), count_samples(pair.pinned, functions))


def _take_equally_long(one: ConfirmRun, other: ConfirmRun) -> bool:
    return abs(other.seconds - one.seconds) < thresholds.SAME_DURATION_PART * one.seconds


def _pairs_with_equal_work(recording: Recording) -> list[RunPair]:
    """Returns the pairs of runs, provided that they all did the first run's work."""
    first = recording.catalogue.run
    runs = recording.catalogue.confirm_runs
    last = runs[-1]
    if last.timed_out and last.pinned:
        raise SpeedupUnknown(
            "On one CPU the program did not finish in time. That happens when threads spin-wait "
            "for each other."
        )
    if last.timed_out:
        raise SpeedupUnknown("When the program was run again, it did not finish in time.")
    if last.status != first.status:
        raise SpeedupUnknown(f"When the program was run again, it ended with status {last.status}.")

    pairs = [RunPair(*pair) for pair in zip(runs[::2], runs[1::2], strict=False)]
    much_shorter = all(
        thresholds.OTHER_WORK_FACTOR * pair.free.seconds < first.seconds for pair in pairs
    )
    if much_shorter and not first.capabilities.emulates:
        raise SpeedupUnknown(
            "When the program was run again, it ended much sooner. That happens when its input "
            "came from a pipe, or when it caches its results."
        )
    # Two threads that a fix would make twice as fast also take as long on one CPU, but contention
    # makes their free runs differ from each other.
    is_steady = all(_take_equally_long(pairs[0].free, pair.free) for pair in pairs)
    if is_steady and all(_take_equally_long(*pair) for pair in pairs):
        raise SpeedupUnknown(
            "The program takes just as long on one CPU, so it seems to work until a deadline. The "
            "runs then do not do equal work."
        )
    return pairs


def _why_not_comparable(pair: RunPair, functions: set[int]) -> str | None:
    free_samples = count_samples(pair.free, functions)
    pinned_samples = count_samples(pair.pinned, functions)
    if free_samples < thresholds.MIN_CONFIRM_SAMPLES:
        return "When the program was run again, that code gave too few samples."

    spinning_samples = thresholds.SPIN_WAIT_SLOWDOWN_FACTOR * free_samples
    if pinned_samples > spinning_samples + thresholds.MIN_CONFIRM_SAMPLES:
        return "That code is slower on one CPU. That happens when threads spin-wait in it."

    free_threads = _count_busy_threads(pair.free, functions)
    pinned_threads = _count_busy_threads(pair.pinned, functions)
    fewer, more = sorted((free_threads, pinned_threads))
    count_changed = fewer < thresholds.MIN_BUSY_THREADS_PART * more
    if count_changed and pinned_samples >= thresholds.MIN_CONFIRM_SAMPLES:
        return (
            f"On one CPU the program's thread count changed from {free_threads} to "
            f"{pinned_threads}."
        )

    if count_contended_samples(pair, functions) > thresholds.MAX_UNPINNED_WORK_PART * free_samples:
        return "The program's threads could not be kept on one CPU."
    return None


def comparable_pairs(recording: Recording, functions: set[int]) -> list[RunPair]:
    """Returns the pairs in which these functions can be compared. Most of them must be such."""
    pairs = _pairs_with_equal_work(recording)
    reasons = [_why_not_comparable(pair, functions) for pair in pairs]
    usable = [pair for pair, reason in zip(pairs, reasons, strict=True) if not reason]
    if 2 * len(usable) <= len(pairs):
        raise SpeedupUnknown(next(filter(None, reasons), "The program was run again only once."))
    return usable

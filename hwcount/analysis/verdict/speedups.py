"""What fixing each finding would gain, from the further runs of `--confirm`.

Those runs come in pairs: one with the threads free, and one with them all on one CPU, where they
cannot contend. Without the stalls a loop's samples spread out, so whole functions are compared.
What a function gains is divided among all the sharing in it.
"""

import math
import statistics
from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from hwcount.analysis.classify import thresholds
from hwcount.analysis.results import Finding, Speedup, count_with_invalidations
from hwcount.data.recording import ConfirmRun, Recording

# By function id: the part of that function's sharing that is one finding's false sharing.
_FunctionParts: TypeAlias = dict[int, float]


class _RunPair(NamedTuple):
    free: ConfirmRun
    pinned: ConfirmRun


class _SpeedupUnknown(Exception):
    """Its message is whole sentences that say why the runs give no estimate."""


def _count_samples(run: ConfirmRun, parts: _FunctionParts) -> float:
    return sum(
        part * sum(run.samples_by_function.get(function_id, []))
        for function_id, part in parts.items()
    )


def _count_busy_threads(run: ConfirmRun, parts: _FunctionParts) -> int:
    by_thread: Counter[int] = Counter()
    for function_id in parts:
        for thread, count in enumerate(run.samples_by_function.get(function_id, [])):
            by_thread[thread] += count
    busy_count = thresholds.BUSY_THREAD_PART * max(by_thread.values(), default=0)
    return sum(count > busy_count for count in by_thread.values())


def _takes_equally_long(pair: _RunPair) -> bool:
    difference = abs(pair.pinned.seconds - pair.free.seconds)
    return difference < thresholds.SAME_DURATION_PART * pair.free.seconds


def _comparable_pairs(recording: Recording) -> list[_RunPair]:
    """Returns the pairs of runs, provided that they all did the first run's work."""
    first = recording.catalogue.run
    runs = recording.catalogue.confirm_runs
    last = runs[-1]
    if last.timed_out and last.pinned:
        raise _SpeedupUnknown(
            "On one CPU the program did not finish in time. That happens when threads spin-wait "
            "for each other."
        )
    if last.timed_out:
        raise _SpeedupUnknown("When the program was run again, it did not finish in time.")
    if last.status != first.status:
        raise _SpeedupUnknown(
            f"When the program was run again, it ended with status {last.status}."
        )

    pairs = [_RunPair(*pair) for pair in zip(runs[::2], runs[1::2], strict=False)]
    much_shorter = all(
        thresholds.OTHER_WORK_FACTOR * pair.free.seconds < first.seconds for pair in pairs
    )
    if much_shorter and not first.capabilities.emulates:
        raise _SpeedupUnknown(
            "When the program was run again, it ended much sooner. That happens when its input "
            "came from a pipe, or when it caches its results."
        )
    if all(_takes_equally_long(pair) for pair in pairs):
        raise _SpeedupUnknown(
            "The program takes just as long on one CPU, so it seems to work until a deadline. The "
            "runs then do not do equal work."
        )
    return pairs


def _check_functions(pair: _RunPair, parts: _FunctionParts) -> None:
    """Raises unless the finding's functions can be compared between the two runs."""
    free_samples = _count_samples(pair.free, parts)
    pinned_samples = _count_samples(pair.pinned, parts)
    if free_samples < thresholds.MIN_CONFIRM_SAMPLES:
        raise _SpeedupUnknown("When the program was run again, that code gave too few samples.")

    spinning_samples = thresholds.SPIN_WAIT_SLOWDOWN_FACTOR * free_samples
    if pinned_samples > spinning_samples + thresholds.MIN_CONFIRM_SAMPLES:
        raise _SpeedupUnknown(
            "That code is slower on one CPU. That happens when threads spin-wait in it."
        )

    free_threads = _count_busy_threads(pair.free, parts)
    pinned_threads = _count_busy_threads(pair.pinned, parts)
    fewer, more = sorted((free_threads, pinned_threads))
    count_changed = fewer < thresholds.MIN_BUSY_THREADS_PART * more
    if count_changed and pinned_samples >= thresholds.MIN_CONFIRM_SAMPLES:
        raise _SpeedupUnknown(
            f"On one CPU the program's thread count changed from {free_threads} to "
            f"{pinned_threads}."
        )

    escaped = sum(part * pair.pinned.escaped.get(number, 0) for number, part in parts.items())
    allowed = thresholds.MAX_ESCAPED_PART * pinned_samples + thresholds.MAX_ESCAPED_EXTRA_SAMPLES
    if escaped > allowed:
        raise _SpeedupUnknown("The program's threads could not be kept on one CPU.")


def _estimate_from_pair(pair: _RunPair, parts: _FunctionParts) -> Speedup:
    _check_functions(pair, parts)
    elsewhere = pair.free.samples - _count_samples(pair.free, parts)
    once_fixed = max(elsewhere + _count_samples(pair.pinned, parts), 1)
    estimate = pair.free.samples / once_fixed
    counting_error = 1 + 1 / math.sqrt(once_fixed)
    return Speedup(estimate, low=estimate / counting_error, high=estimate * counting_error)


def _estimate(recording: Recording, parts: _FunctionParts) -> Speedup:
    by_pair = [_estimate_from_pair(pair, parts) for pair in _comparable_pairs(recording)]
    estimate = statistics.median(speedup.estimate for speedup in by_pair)
    low = min(speedup.low for speedup in by_pair)
    high = max(speedup.high for speedup in by_pair)
    if high > thresholds.MAX_SPEEDUP_RANGE_FACTOR * low:
        raise _SpeedupUnknown(f"The runs were too noisy. They gave {low:.1f}x to {high:.1f}x.")
    # Padding cannot make it slower.
    return Speedup(max(estimate, 1.0), max(low, 1.0), max(high, 1.0))


def _function_parts(recording: Recording, findings: list[Finding]) -> list[_FunctionParts]:
    function_at = {code.ip: code.function_id for code in recording.catalogue.code}
    totals: Counter[int] = Counter()
    for finding in findings:
        for access in finding.accesses:
            totals[function_at[access.ip]] += count_with_invalidations(access)

    all_parts = []
    for finding in findings:
        parts: _FunctionParts = defaultdict(float)
        for access in finding.accesses:
            if access.kind == "false" and count_with_invalidations(access):
                function_id = function_at[access.ip]
                parts[function_id] += count_with_invalidations(access) / totals[function_id]
        all_parts.append(parts)
    return all_parts


def with_speedups(recording: Recording, findings: list[Finding]) -> tuple[list[Finding], list[str]]:
    """Returns the findings with their speed-ups, and a note for each that is unknown."""
    if not recording.catalogue.confirm_runs:
        return findings, []
    findings = list(findings)
    notes = []
    for index, parts in enumerate(_function_parts(recording, findings)):
        if findings[index].kind == "true":
            continue
        try:
            findings[index] = replace(findings[index], speedup=_estimate(recording, parts))
        except _SpeedupUnknown as why:
            notes.append(f"The speed-up of finding {index + 1} is unknown. {why}")
    return findings, notes

"""What fixing each finding would gain, from trials with the threads free and on one CPU."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from hwcount.analysis.results import Finding, Speedup
from hwcount.data.recording import ConfirmRun, Recording

MAX_RANGE = 2.0  # high over low
MIN_SAMPLES = 10
_SPINNING = 1.5  # so many times slower on one CPU
_SAME_LENGTH = 0.02
_OTHER_WORK = 4  # so many times shorter than the first run
_MAX_ESCAPED = 0.15
_BUSY_PART = 0.1  # of the busiest thread's samples
_THREAD_SLACK = 0.75


class _Unknown(Exception):
    pass


def _samples(trial: ConfirmRun, parts: dict[int, float]) -> float:
    return sum(
        part * sum(trial.samples_by_function.get(function_id, []))
        for function_id, part in parts.items()
    )


def _busy_threads(trial: ConfirmRun, parts: dict[int, float]) -> int:
    totals: Counter[int] = Counter()
    for function_id in parts:
        totals.update(dict(enumerate(trial.samples_by_function.get(function_id, []))))
    return sum(count > _BUSY_PART * max(totals.values()) for count in totals.values())


def _check_runs(recording: Recording) -> list[tuple[ConfirmRun, ConfirmRun]]:
    confirm_runs = recording.catalogue.confirm_runs
    if confirm_runs[-1].timed_out:
        raise _Unknown(
            "on one CPU it did not finish in time, as happens when threads spin-wait for each other"
            if confirm_runs[-1].pinned
            else "run again, it did not finish in time"
        )
    if confirm_runs[-1].status != recording.catalogue.run.status:
        raise _Unknown(f"run again, it ended with status {confirm_runs[-1].status}")
    pairs = list(zip(confirm_runs[::2], confirm_runs[1::2], strict=False))
    first = recording.catalogue.run
    if not first.capabilities.emulates and all(
        _OTHER_WORK * f.seconds < first.seconds for f, _ in pairs
    ):
        raise _Unknown(
            "run again, it ended much sooner, as happens when its input came from a pipe or its "
            "results are cached"
        )
    if all(abs(one.seconds - free.seconds) < _SAME_LENGTH * free.seconds for free, one in pairs):
        raise _Unknown(
            "it takes just as long on one CPU, so it seems to work until a deadline, and the runs "
            "did not do equal work"
        )
    return pairs


def _check_pair(free: ConfirmRun, pinned: ConfirmRun, parts: dict[int, float]) -> None:
    before, after = _samples(free, parts), _samples(pinned, parts)
    if before < MIN_SAMPLES:
        raise _Unknown("run again, it gave too few samples in that code")
    if after > _SPINNING * before + MIN_SAMPLES:
        raise _Unknown("that code is slower on one CPU, as happens when threads spin-wait in it")
    threads = _busy_threads(free, parts), _busy_threads(pinned, parts)
    if after >= MIN_SAMPLES and min(threads) < _THREAD_SLACK * max(threads):
        raise _Unknown("its thread count changed from {} to {} on one CPU".format(*threads))
    if sum(part * pinned.escaped.get(r, 0) for r, part in parts.items()) > _MAX_ESCAPED * after + 3:
        raise _Unknown("its threads could not be kept on one CPU")


def _estimate(pairs: Sequence[tuple[ConfirmRun, ConfirmRun]], parts: dict[int, float]) -> Speedup:
    estimates, lows, highs = [], [], []
    for free, pinned in pairs:
        _check_pair(free, pinned, parts)
        fixed = max(free.samples - _samples(free, parts) + _samples(pinned, parts), 1)
        estimates.append(free.samples / fixed)
        counting_error = 1 + 1 / math.sqrt(fixed)
        lows.append(estimates[-1] / counting_error)
        highs.append(estimates[-1] * counting_error)
    if max(highs) > MAX_RANGE * min(lows):
        raise _Unknown(f"the runs were too noisy, giving {min(lows):.1f}x to {max(highs):.1f}x")
    # Padding cannot make it slower.
    return Speedup(*(max(x, 1.0) for x in (statistics.median(estimates), min(lows), max(highs))))


def with_speedups(recording: Recording, findings: list[Finding]) -> tuple[list[Finding], list[str]]:
    """Without the stalls a loop's samples spread out, so whole functions are compared. What one
    gains is divided among all the sharing in it. Also returns notes."""
    if not recording.catalogue.confirm_runs:
        return findings, []
    routine_at = {code.ip: code.function_id for code in recording.catalogue.code}
    costs = [
        [(routine_at[a.ip], a.kind, a.count + (a.invalidations or 0)) for a in finding.accesses]
        for finding in findings
    ]
    totals: Counter[int] = Counter()
    for function_id, _, count in (cost for own in costs for cost in own):
        totals[function_id] += count
    judged, reasons = [], {}
    for rank, (finding, own) in enumerate(zip(findings, costs, strict=True), 1):
        parts: dict[int, float] = {}
        for function_id, kind, count in own:
            if kind == "false" and count:
                parts[function_id] = parts.get(function_id, 0) + count / totals[function_id]
        try:
            if finding.kind != "true":
                finding = replace(finding, speedup=_estimate(_check_runs(recording), parts))
        except _Unknown as reason:
            reasons[rank] = f"The speed-up of finding {rank} is unknown: {reason}."
        judged.append(finding)
    return judged, list(reasons.values())

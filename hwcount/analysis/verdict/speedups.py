"""What fixing each finding would gain, from the further runs of `--confirm`.

Without the stalls a loop's samples spread out, so whole functions are compared between a free run
and a pinned one. One CPU ends all contention and not just the finding's, so the range allows for
every way in which the saving may be divided, and for the machine's noise. Time is in samples.
"""

from dataclasses import replace
from statistics import median
from typing import NamedTuple

import numpy as np

from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.line_accesses import function_ids
from hwcount.analysis.results import Finding, Speedup
from hwcount.analysis.verdict.confirm_pairs import (
    RunPair,
    SpeedupUnknown,
    comparable_pairs,
    count_contended_samples,
    count_samples,
)
from hwcount.analysis.verdict.function_parts import function_parts
from hwcount.data.capabilities import Evidence
from hwcount.data.recording import ConfirmRun, Recording

WHY_NONE_FOR_TRUE_SHARING = (
    "`--confirm` gives no speed-up for true sharing. No padding would remove it, and a run on one "
    "CPU cannot show what another algorithm would cost."
)
_OTHER_SHARING = (
    "Its functions have other sharing too. One CPU removes that as well, but the fix would not."
)
_TIME_ELSEWHERE = (
    "On one CPU the time also changed outside its functions, as it does when threads wait for each "
    "other. A fix may or may not change that time."
)


class _Gains(NamedTuple):
    """The speed-ups that one pair of runs allows."""

    estimate: float
    in_functions: tuple[float, float]  # the least and the most, by the finding's functions alone
    overall: tuple[float, float]  # likewise, with the rest of the run


def _cpu_time(run: ConfirmRun) -> float:
    if not run.cpu_seconds or not run.period_ns:
        return run.samples
    return max(run.samples, run.cpu_seconds * 1e9 / run.period_ns)


def _gain(total: float, saving: float) -> float:
    return total / max(total - saving, 1)


def _scale_odds(part: float, factor: float) -> float:
    return factor * part / (factor * part + 1 - part)


def _gains_of_pair(pair: RunPair, parts: dict[int, float], is_mixed: bool) -> _Gains:
    free, pinned = pair
    own = {function_id for function_id, part in parts.items() if part}
    savings = {key: count_samples(free, [key]) - count_samples(pinned, [key]) for key in parts}
    # The work that was done before the threads were pinned saved nothing.
    pinned_work = 1 - count_contended_samples(pair, own) / count_samples(free, own)

    def saving(odds_factor: float) -> float:
        return sum(_scale_odds(parts[key], odds_factor) * savings[key] for key in own)

    # True sharing keeps a mixed finding's lines moving, so its fix may save nothing.
    least = 0 if is_mixed else saving(1 / thresholds.SAVING_ODDS_FACTOR)
    most = saving(thresholds.SAVING_ODDS_FACTOR) / pinned_work
    total = _cpu_time(free)
    elsewhere = total - _cpu_time(pinned) - sum(savings.values())
    lost_elsewhere = min(max(-elsewhere, 0), max(least, 0))
    return _Gains(
        estimate=_gain(total, saving(1) / pinned_work),
        in_functions=(_gain(total, least), _gain(total, most)),
        overall=(_gain(total, least - lost_elsewhere), _gain(total, most + max(elsewhere, 0))),
    )


def _estimate_for_first_run(
    recording: Recording, pair: RunPair, parts: dict[int, float], estimate: float
) -> float:
    """Returns a pair's estimate, had the finding's functions taken as long as in the first run."""
    run = recording.catalogue.run
    is_timed = run.capabilities.evidence == Evidence.CLOCK_SAMPLES
    if not is_timed or not run.typical_gap_ns or not pair.free.period_ns:
        return estimate
    counts = np.bincount(function_ids(recording)[recording.samples.code], minlength=max(parts) + 1)
    times = counts * (run.typical_gap_ns / pair.free.period_ns)
    extra = sum(
        part * (times[key] - count_samples(pair.free, [key])) for key, part in parts.items()
    )
    return max(estimate * (1 + float(extra) / _cpu_time(pair.free)), 1)


def _with_margin(gain: float, direction: int) -> float:
    """Moves a gain up or down by the noise that a few runs in a row cannot show."""
    contention = max(gain - 1, 0) * thresholds.CONTENTION_DRIFT_FACTOR**direction
    return float((1 + contention) * thresholds.TIMING_NOISE_FACTOR**direction)


def _width(bounds: tuple[float, float]) -> float:
    return max(bounds[1], 1) / max(bounds[0], 1)


def _estimate(
    recording: Recording, finding: Finding, parts: dict[int, float]
) -> tuple[Speedup, list[str]]:
    """Returns the speed-up, and a sentence or two for each thing that makes its range wide."""
    pairs = comparable_pairs(recording, {key for key, part in parts.items() if part})
    gains = [_gains_of_pair(pair, parts, finding.kind == "mixed") for pair in pairs]
    estimates = [max(one.estimate, 1) for one in gains]
    first = median(
        _estimate_for_first_run(recording, pair, parts, estimate)
        for pair, estimate in zip(pairs, estimates, strict=True)
    )
    slowest, fastest = min(first, *estimates), max(first, *estimates)
    speedup = Speedup(
        estimate=float(median(estimates)),
        low=_with_margin(min(slowest, *(one.overall[0] for one in gains)), -1),
        high=_with_margin(max(fastest, *(one.overall[1] for one in gains)), 1),
    )
    widths = {
        f"The runs were noisy, and gave {slowest:.1f}x to {fastest:.1f}x.": fastest / slowest,
        _OTHER_SHARING: median(_width(one.in_functions) for one in gains),
        _TIME_ELSEWHERE: median(_width(one.overall) / _width(one.in_functions) for one in gains),
    }
    return speedup, [why for why in widths if widths[why] > thresholds.NOTABLE_RANGE_FACTOR]


def with_speedups(recording: Recording, findings: list[Finding]) -> tuple[list[Finding], list[str]]:
    """Returns the findings with their speed-ups, and notes on those that are unknown or vague."""
    if not recording.catalogue.confirm_runs:
        return findings, []
    findings = list(findings)
    notes = []
    for index, parts in enumerate(function_parts(recording, findings)):
        if findings[index].kind == "true":
            continue
        try:
            speedup, reasons = _estimate(recording, findings[index], parts)
        except SpeedupUnknown as why:
            notes.append(f"The speed-up of finding {index + 1} is unknown. {why}")
            continue
        findings[index] = replace(findings[index], speedup=speedup)
        if reasons:
            notes.append(
                f"The speed-up of finding {index + 1} has a wide range. {' '.join(reasons)}"
            )
    if any(finding.kind == "true" for finding in findings):
        notes.append(WHY_NONE_FOR_TRUE_SHARING)
    return findings, notes

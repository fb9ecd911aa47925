"""Whether an event tells a kernel from its control. docs/suite.md states the rule."""

from collections.abc import Sequence
from statistics import median

from hwcount.jobs.sums import total
from hwcount.suite.catalogue import Kernel, Sign
from hwcount.suite.measuring import CLOCK, Repeat, Twins
from hwcount.suite.results import Detection, Judgement

MIN_REPEATS = 3
RATIO = 1.5
TIME_RATIO = 1.2  # time has a floor in the work itself, which misses and transfers have not
FLOOR = 0.001  # events for each operation
MIN_RUNNING = 0.8  # of the time in the region
_TIMES = (CLOCK, "TOT_CYC", "RES_STL")
Terms = Sequence[tuple[int, str]]


def _measure(repeat: Repeat, terms: Terms, sign: Sign) -> float | None:
    threads: list[float] = []
    for counts in repeat.counts:
        value = total(
            None if (n := counts[event]) is None else factor * n for factor, event in terms
        )
        if value is None:
            return None
        threads.append(max(value, 0))
    if sign == "spread":
        return max(threads) / max(min(threads), 1)
    return sum(threads) / repeat.operations


def _series(repeats: Sequence[Repeat], terms: Terms, sign: Sign) -> list[float]:
    return [value for r in repeats if (value := _measure(r, terms, sign)) is not None]


def _bounds(values: Sequence[float]) -> tuple[float, float]:
    """Without the highest and the lowest fifth."""
    ordered, cut = sorted(values), len(values) // 5
    return ordered[cut], ordered[-1 - cut]


def _rises(kernel: Sequence[float], control: Sequence[float], ratio: float) -> bool | None:
    """None if that depends on which repeats are compared."""
    (low, high), (control_low, control_high) = _bounds(kernel), _bounds(control)
    if low >= max(ratio * control_high, FLOOR):
        return True
    return False if high < max(ratio * control_low, FLOOR) else None


def _was_displaced(repeats: Sequence[Repeat]) -> bool:
    """Asked of the control, whose threads never sleep."""
    parts = [
        min(clock / 1e9 / seconds for clock, seconds in zip(clocks, r.seconds, strict=True))
        for r in repeats
        if len(clocks := [clock for clock in r.of(CLOCK) if clock is not None]) == len(r.seconds)
    ]
    return bool(parts) and median(parts) < MIN_RUNNING


def _is_slower(twins: Twins) -> bool:
    kernel, control = (
        [max(r.seconds) / r.operations * 1e9 for r in repeats]
        for repeats in (twins.kernel, twins.control)
    )
    return bool(_rises(kernel, control, TIME_RATIO))


def _decide(rises: bool | None, sign: Sign, twins: Twins) -> tuple[Detection, str | None]:
    if rises is None:
        return "inconclusive", "the repeats disagree; try more, or a quieter machine"
    if rises != (sign == "quiet"):
        return "detects", None
    if _was_displaced(twins.control):
        return "inconclusive", "other work took the CPUs from the threads"
    if sign == "quiet":
        return "does_not_detect", "it rises for sharing that is harmless"
    if not _is_slower(twins):
        return "inconclusive", "the kernel was not clearly slower than its control here"
    return (
        "does_not_detect",
        "the kernel is slower than its control, and the count does not show it",
    )


def judge(preset: str, kernel: Kernel, twins: Twins, terms: Terms = ()) -> Judgement:
    """`terms` are a formula to judge in the preset's place."""
    terms, cell = terms or [(1, preset)], (preset, kernel.name, kernel.sign)
    if absent := [twins.missing[event] for _, event in terms if event in twins.missing]:
        return Judgement(*cell, "unavailable", absent[0])
    ours, controls = (_series(r, terms, kernel.sign) for r in (twins.kernel, twins.control))
    evidence = (len(twins.kernel[0].counts), ours, controls)
    if min(len(ours), len(controls)) < MIN_REPEATS:
        reason = f"telling signal from noise takes {MIN_REPEATS} counted repeats"
        return Judgement(*cell, "inconclusive", reason, *evidence)
    rises = _rises(ours, controls, TIME_RATIO if preset in _TIMES else RATIO)
    verdict, why = _decide(rises, kernel.sign, twins)
    return Judgement(*cell, verdict, why, *evidence)

"""Whether an event tells a kernel from its control. docs/guide/suite.md states the rule."""

from collections.abc import Sequence
from statistics import median

from hwcount.suite.catalogue import Kernel, Sign
from hwcount.suite.measuring import CLOCK, Repeat, Twins
from hwcount.suite.results import Detection, Judgement

MIN_REPEATS = 3
MIN_RISE_RATIO = 1.5
MIN_TIME_RISE_RATIO = 1.2  # time has a floor in the work itself, which misses and transfers lack
MIN_EVENTS_PER_OPERATION = 0.001
MIN_RUNNING_SHARE = 0.8  # of the time in the region
_TIME_PRESETS = (CLOCK, "TOT_CYC", "RES_STL")
Terms = Sequence[tuple[int, str]]  # each a factor and an event


def _figure(repeat: Repeat, terms: Terms, sign: Sign) -> float | None:
    """Returns the number that is compared for one repeat, or None if a count is missing."""
    by_thread: list[float] = []
    for counts in repeat.counts:
        value: float = 0
        for factor, event in terms:
            count = counts[event]
            if count is None:
                return None
            value += factor * count
        by_thread.append(max(value, 0))
    if sign == "spread":
        return max(by_thread) / max(min(by_thread), 1)
    return sum(by_thread) / repeat.operations


def _figures(repeats: Sequence[Repeat], terms: Terms, sign: Sign) -> list[float]:
    figures = (_figure(repeat, terms, sign) for repeat in repeats)
    return [figure for figure in figures if figure is not None]


def _trimmed_range(values: Sequence[float]) -> tuple[float, float]:
    """Returns the least and the greatest value, without the highest and the lowest fifth."""
    ordered = sorted(values)
    cut = len(values) // 5
    return ordered[cut], ordered[-1 - cut]


def _rises(kernel: Sequence[float], control: Sequence[float], ratio: float) -> bool | None:
    """Returns whether the kernel's values are higher, or None if that depends on the repeat."""
    low, high = _trimmed_range(kernel)
    control_low, control_high = _trimmed_range(control)
    if low >= max(ratio * control_high, MIN_EVENTS_PER_OPERATION):
        return True
    if high < max(ratio * control_low, MIN_EVENTS_PER_OPERATION):
        return False
    return None


def _lost_its_cpus(control: Sequence[Repeat]) -> bool:
    """The control's threads never sleep, so time off a CPU means that other work had it."""
    least_shares = []
    for repeat in control:
        cpu_ns = [counts[CLOCK] for counts in repeat.counts]
        pairs = zip(cpu_ns, repeat.seconds, strict=True)
        shares = [ns / 1e9 / seconds for ns, seconds in pairs if ns is not None]
        if len(shares) == len(repeat.seconds):
            least_shares.append(min(shares))
    return bool(least_shares) and median(least_shares) < MIN_RUNNING_SHARE


def _is_slower(twins: Twins) -> bool:
    kernel_ns = [repeat.seconds_per_operation * 1e9 for repeat in twins.kernel]
    control_ns = [repeat.seconds_per_operation * 1e9 for repeat in twins.control]
    return bool(_rises(kernel_ns, control_ns, MIN_TIME_RISE_RATIO))


def _decide(
    rises: bool | None, sign: Sign, twins: Twins, native: Twins
) -> tuple[Detection, str | None]:
    if rises is None:
        return "inconclusive", "the repeats disagree; try more, or a quieter machine"
    should_rise = sign != "quiet"
    if rises == should_rise:
        return "detects", None
    if _lost_its_cpus(twins.control):
        return "inconclusive", "other work took the CPUs from the threads"
    if sign == "quiet":
        return "does_not_detect", "it rises for sharing that is harmless"
    if not _is_slower(native):
        return "inconclusive", "the kernel was not clearly slower than its control here"
    reason = "the kernel is slower than its control, and the count does not show it"
    return "does_not_detect", reason


def judge(
    preset: str, kernel: Kernel, twins: Twins, terms: Terms = (), native: Twins | None = None
) -> Judgement:
    """Returns whether the preset, or a formula of `terms` in its place, detects the bottleneck.

    If `twins` ran under the model, only `native` can tell whether the kernel is slower.
    """
    terms = terms or [(1, preset)]
    for _, event in terms:
        if event in twins.missing:
            return Judgement(preset, kernel.name, kernel.sign, "unavailable", twins.missing[event])
    of_kernel = _figures(twins.kernel, terms, kernel.sign)
    of_control = _figures(twins.control, terms, kernel.sign)
    verdict: Detection
    reason: str | None
    if min(len(of_kernel), len(of_control)) < MIN_REPEATS:
        verdict = "inconclusive"
        reason = f"telling signal from noise takes {MIN_REPEATS} counted repeats"
    else:
        ratio = MIN_TIME_RISE_RATIO if preset in _TIME_PRESETS else MIN_RISE_RATIO
        rises = _rises(of_kernel, of_control, ratio)
        verdict, reason = _decide(rises, kernel.sign, twins, native or twins)
    threads = len(twins.kernel[0].counts)
    return Judgement(
        preset, kernel.name, kernel.sign, verdict, reason, threads, of_kernel, of_control
    )

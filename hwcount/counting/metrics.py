"""Ratios that follow from the events that were counted."""

from collections.abc import Collection, Mapping
from typing import NamedTuple


class _Ratio(NamedTuple):
    name: str
    numerator: str
    denominator: str
    scale: float = 1


_RATIOS = (
    _Ratio("IPC", "TOT_INS", "TOT_CYC"),
    _Ratio("GHZ", "TOT_CYC", "TASK_CLOCK"),
    _Ratio("CPUS_USED", "TASK_CLOCK", "seconds", 1e-9),
    _Ratio("BR_MISS_RATE", "BR_MSP", "BR_CN"),
    _Ratio("L1_MISS_RATE", "L1_DCM", "L1_DCA"),
    _Ratio("L2_MISS_RATE", "L2_DCM", "L2_DCA"),
    _Ratio("L3_MISS_RATE", "L3_TCM", "L3_TCA"),
    _Ratio("STALL_RATE", "RES_STL", "TOT_CYC"),
    _Ratio("BR_MPKI", "BR_MSP", "TOT_INS", 1000),
    _Ratio("L1_MPKI", "L1_DCM", "TOT_INS", 1000),
    _Ratio("L2_MPKI", "L2_DCM", "TOT_INS", 1000),
    _Ratio("L3_MPKI", "L3_TCM", "TOT_INS", 1000),
    _Ratio("TLB_MPKI", "TLB_DM", "TOT_INS", 1000),
    _Ratio("HITM_PKI", "HITM", "TOT_INS", 1000),
    _Ratio("GFLOPS", "FP_OPS", "seconds", 1e-9),
)


def modelled_metrics(modelled: Collection[str]) -> set[str]:
    """Returns the names of the metrics that are made of these events alone."""
    return {ratio.name for ratio in _RATIOS if {ratio.numerator, ratio.denominator} <= {*modelled}}


def derive_metrics(
    values: Mapping[str, int | None], seconds: float | None, modelled: Collection[str]
) -> dict[str, float]:
    """No metric mixes a modelled count with a time or a measured count."""
    known: dict[str, float | None] = {**values, "seconds": seconds}
    metrics = {}
    for ratio in _RATIOS:
        if (ratio.numerator in modelled) != (ratio.denominator in modelled):
            continue
        numerator, denominator = known.get(ratio.numerator), known.get(ratio.denominator)
        if numerator is not None and denominator:
            metrics[ratio.name] = ratio.scale * numerator / denominator
    return metrics

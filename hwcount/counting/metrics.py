"""Ratios that follow from the events that were counted."""

from collections.abc import Mapping

# A name, the numerator, the denominator and a scale.
_RATIOS = (
    ("IPC", "TOT_INS", "TOT_CYC", 1),
    ("GHZ", "TOT_CYC", "TASK_CLOCK", 1),
    ("CPUS_USED", "TASK_CLOCK", "seconds", 1e-9),
    ("BR_MISS_RATE", "BR_MSP", "BR_CN", 1),
    ("L1_MISS_RATE", "L1_DCM", "L1_DCA", 1),
    ("L2_MISS_RATE", "L2_DCM", "L2_DCA", 1),
    ("L3_MISS_RATE", "L3_TCM", "L3_TCA", 1),
    ("STALL_RATE", "RES_STL", "TOT_CYC", 1),
    ("BR_MPKI", "BR_MSP", "TOT_INS", 1000),
    ("L1_MPKI", "L1_DCM", "TOT_INS", 1000),
    ("L2_MPKI", "L2_DCM", "TOT_INS", 1000),
    ("L3_MPKI", "L3_TCM", "TOT_INS", 1000),
    ("TLB_MPKI", "TLB_DM", "TOT_INS", 1000),
    ("HITM_PKI", "HITM", "TOT_INS", 1000),
    ("GFLOPS", "FP_OPS", "seconds", 1e-9),
)


def derive_metrics(values: Mapping[str, int | None], seconds: float | None) -> dict[str, float]:
    known: dict[str, float | None] = {**values, "seconds": seconds}
    return {
        name: scale * top / bottom
        for name, numerator, denominator, scale in _RATIOS
        if (top := known.get(numerator)) is not None and (bottom := known.get(denominator))
    }

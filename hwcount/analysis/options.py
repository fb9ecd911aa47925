"""What the user can set of the analysis."""

import math
from dataclasses import dataclass

from hwcount.data.baseline import Baseline
from hwcount.data.run import LINE_SIZES
from hwcount.defaults import DOMINANT_SHARE, FEW_THREADS, MIN_SHARE
from hwcount.errors import UsageError


@dataclass(frozen=True)
class Options:
    min_share: float = MIN_SHARE
    line_size: int | None = None  # None: that of the machine that made the recording
    slot: float | None = None  # in seconds; None: one that suits the run
    few_threads: int = FEW_THREADS
    dominant_share: float = DOMINANT_SHARE
    baseline: Baseline | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.min_share <= 1:
            raise UsageError(f"the minimum share must be from 0 to 1, not {self.min_share:g}")
        if self.line_size not in (None, *LINE_SIZES):
            sizes = ", ".join(map(str, LINE_SIZES))
            raise UsageError(f"the line size must be one of {sizes}, not {self.line_size}")
        if self.slot is not None and not 0 < self.slot < math.inf:
            raise UsageError(f"a slot must last a positive number of seconds, not {self.slot:g}")
        if self.few_threads < 2:
            raise UsageError(
                f"the limit for a few threads must be at least 2, not {self.few_threads}"
            )
        if not 0.5 < self.dominant_share <= 1:
            raise UsageError(
                f"the dominant share must be over 0.5 and at most 1, not {self.dominant_share:g}"
            )

"""What the user chose."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from hwcount.errors import UsageError

MAX_THREADS = 1024  # as in kernels/harness.h
MAX_REPEATS = 1000
CountSource: TypeAlias = Literal["hardware", "model"]


@dataclass(frozen=True)
class Settings:
    threads: Sequence[int]
    repeats: int
    timeout: float
    sources: Sequence[str]  # of sharing
    events: Sequence[str] = ()
    count_source: CountSource = "hardware"

    def __post_init__(self) -> None:
        if not all(1 <= count <= MAX_THREADS for count in self.threads):
            raise UsageError(f"a thread count must be from 1 to {MAX_THREADS}")
        if not 1 <= self.repeats <= MAX_REPEATS:
            raise UsageError(f"the repeats must be from 1 to {MAX_REPEATS}")
        if not 0 < self.timeout < math.inf:
            raise UsageError("the timeout must be a positive number of seconds")

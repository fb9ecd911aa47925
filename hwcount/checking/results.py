"""What was compared. These fields are the keys of the JSON: see docs/reference/json.md."""

from dataclasses import dataclass, field
from typing import Any, Literal

Outcome = Literal["agrees", "disagrees", "inconclusive", "not_tried"]


@dataclass(frozen=True)
class CountCheck:
    event: str
    through: str  # the part of hwcount that measured it
    work: str | None = None
    cpu: int | None = None
    outcome: Outcome = "not_tried"
    expected: int | None = None
    lowest: int | None = None
    highest: int | None = None
    measured: int | None = None  # the median of the repeats
    repeats: list[int] = field(default_factory=list)
    reason: str | None = None


@dataclass(frozen=True)
class SourceCheck:
    source: str
    work: str
    expected: str
    outcome: Outcome = "not_tried"
    verdict: str | None = None
    reason: str | None = None
    used: str | None = None  # pebs, ibs or spe for the hardware source
    parallel: bool | None = None  # whether the two threads had a CPU each
    objects: list[str | None] = field(default_factory=list)
    total: int | None = None
    lost: int | None = None
    coverage: float | None = None
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    memory: dict[str, Any] | None = None
    share: float | None = None  # of the top finding
    share_of: str | None = None
    undercounts: list[dict[str, Any]] = field(default_factory=list)
    attrs: list[dict[str, Any]] = field(default_factory=list)

"""The results of comparing two runs. Their fields are the keys of the JSON."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from hwcount.analysis.results import CostUnit, Kind, SharedObject, Verdict

Change: TypeAlias = Literal["fixed", "better", "same", "worse", "new", "unknown"]

WORST_FIRST: tuple[Change, ...] = ("new", "worse", "unknown", "fixed", "better", "same")


@dataclass(frozen=True)
class Cost:
    """What one contended object cost in one run."""

    cost: float
    # Another run of the same binary would most likely lie between these.
    low: float
    high: float
    share: float
    kind: Kind | None  # None if it was too small to be a finding


@dataclass(frozen=True)
class FindingChange:
    id: str
    change: Change
    before: Cost | None  # None if that run saw no contention for it
    after: Cost | None
    why: str | None  # the change is unknown, or is not what the costs suggest
    accepted: bool
    object: SharedObject
    advice: str | None  # if the later run has it


@dataclass(frozen=True)
class WaitTime:
    seconds: float  # of all the threads together
    share: float


@dataclass(frozen=True)
class WaitChange:
    id: str
    change: Change
    before: WaitTime | None
    after: WaitTime | None
    why: str | None = None
    object: str | None = None


@dataclass(frozen=True)
class CountChange:
    """One event, in the whole run or in a part of it."""

    name: str
    change: Change
    before: int | None
    after: int | None
    ratio: float | None  # None if a count is missing, or the earlier one is 0
    modelled: bool
    why: str | None = None
    region: str | None = None
    function: str | None = None


@dataclass(frozen=True)
class RunFacts:
    command: list[str] | None
    seconds: float
    status: int | None
    # Counts have none of these.
    source: str | None = None
    verdict: Verdict | None = None
    useful: float | None = None  # the mean number of threads at work
    doubts: list[str] = field(default_factory=list)  # why it may have missed sharing


@dataclass(frozen=True)
class Changes:
    kind: Literal["sharing", "counts"]
    before: RunFacts
    after: RunFacts
    tolerance: float
    notes: list[str]
    cost_unit: CostUnit | None = None
    findings: list[FindingChange] = field(default_factory=list)
    waits: list[WaitChange] = field(default_factory=list)
    events: list[CountChange] = field(default_factory=list)
    regions: list[CountChange] = field(default_factory=list)
    functions: list[CountChange] = field(default_factory=list)

    @property
    def checked(self) -> list[Change]:
        """The changes that can fail a check. A function's cannot, as inlining moves its counts."""
        findings = [one.change for one in self.findings if not one.accepted]
        counts = [one.change for one in (*self.events, *self.regions)]
        # A run that could have missed a finding does not show that none is new.
        has_failed = self.after.status and self.after.status != self.before.status
        unseen: list[Change] = ["unknown"] if self.after.doubts or has_failed else []
        return findings + [one.change for one in self.waits] + counts + unseen

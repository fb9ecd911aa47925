"""What a suite found. These fields are the keys of the JSON: see docs/reference/json.md."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

from hwcount.analysis.waits.results import Waiting
from hwcount.suite.catalogue import Sign
from hwcount.suite.settings import CountSource

SCHEMA = 1
Status: TypeAlias = Literal["passed", "failed", "crashed", "timed_out", "compile_failed"]
Detection: TypeAlias = Literal["detects", "does_not_detect", "inconclusive", "unavailable"]


@dataclass(frozen=True)
class Figures:
    """Medians over the repeats."""

    seconds: float
    fastest: float
    slowest: float
    counters: dict[str, float | None]
    per_thread: list[dict[str, float | None]] | None


@dataclass(frozen=True)
class ModelledFigures:
    """It has no times, since the model slows the run."""

    counters: dict[str, float | None]
    per_thread: list[dict[str, float | None]] | None


@dataclass(frozen=True)
class ModelledRun:
    """The counts of a further run, under the model."""

    counters: dict[str, float | None]
    per_thread: list[dict[str, float | None]] | None = None
    control: ModelledFigures | None = None
    regions: dict[str, ModelledFigures] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class SharingVerdict:
    """What one source said of one program."""

    source: str
    verdict: str | None
    expected: str | None = None
    objects: Sequence[str] = ()
    samples: int | None = None
    reason: str | None = None  # why there is no verdict, or an inconclusive one
    waiting: Waiting | None = None

    @property
    def surprising(self) -> bool:
        return bool(self.expected) and self.verdict not in (self.expected, "inconclusive", None)


@dataclass
class CaseResult:
    """The outcome of one kernel, or one of the user's tests, at one thread count."""

    kernel: str
    threads: int
    cpus: list[int]
    oversubscribed: bool
    per: Literal["operation", "run"]
    status: Status = "passed"
    reason: str | None = None
    exit_status: int | None = None
    output: str | None = None
    elapsed: float = 0.0
    speedup: float | None = None
    efficiency: float | None = None
    figures: Figures | None = None
    missing: dict[str, str] = field(default_factory=dict)
    regions: dict[str, Figures] = field(default_factory=dict)
    sharing: list[SharingVerdict] = field(default_factory=list)
    control: Figures | None = None
    control_sharing: list[SharingVerdict] = field(default_factory=list)
    modelled: ModelledRun | None = None  # all the other figures are from native runs

    @property
    def waiting(self) -> Waiting | None:
        """That of the first source that knows it."""
        return next((one.waiting for one in self.sharing if one.waiting), None)

    def to_dict(self) -> dict[str, Any]:
        row = asdict(self)
        row["waiting"] = asdict(self.waiting) if self.waiting else None
        for verdict in (*row["sharing"], *row["control_sharing"]):
            del verdict["waiting"]
        figures = row.pop("figures") or dict.fromkeys(Figures.__annotations__)
        return figures | row


@dataclass(frozen=True)
class Judgement:
    """Whether one preset detects one kernel's bottleneck."""

    preset: str
    bottleneck: str
    sign: Sign
    verdict: Detection
    reason: str | None = None
    threads: int | None = None
    kernel: Sequence[float] | None = None  # what was compared, for each repeat
    control: Sequence[float] | None = None
    modelled: bool = False

    @property
    def label(self) -> str:
        return f"{self.preset} (modelled)" if self.modelled else self.preset


@dataclass(frozen=True)
class Candidate:
    """Another formula that was tried for a preset."""

    preset: str
    formula: str
    judgements: list[Judgement]
    chosen: bool


@dataclass
class SuiteReport:
    results: list[CaseResult] = field(default_factory=list)
    compiler: str | None = None
    expectations: Mapping[str, str] = field(default_factory=dict)
    presets: list[Judgement] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    mapping: str | None = None
    notes: list[str] = field(default_factory=list)
    count_source: CountSource = "hardware"

    @property
    def passed(self) -> bool:
        return all(result.status == "passed" for result in self.results)

    @property
    def failed_presets(self) -> list[Judgement]:
        return [judgement for judgement in self.presets if judgement.verdict == "does_not_detect"]

    def to_dict(self) -> dict[str, Any]:
        rows = [result.to_dict() for result in self.results]
        return {"schema": SCHEMA, "passed": self.passed, **asdict(self), "results": rows}


def add_speedups(results: Sequence[CaseResult]) -> None:
    """Compares one program's results with its result on one thread, if that was measured."""
    one_thread = next((result.figures for result in results if result.threads == 1), None)
    for result in results:
        if one_thread and result.figures:
            result.speedup = one_thread.seconds / result.figures.seconds
            result.efficiency = result.speedup / result.threads

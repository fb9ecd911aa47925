"""What the analysis may ask of a recording, whatever kind of evidence it holds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np

from hwcount._util.columns import Column
from hwcount._util.progress import Progress
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.line_accesses import LineAccesses
from hwcount.analysis.classify.reasons import Classes
from hwcount.analysis.explore.regions import RegionCoverage
from hwcount.analysis.results import MemoryTotals, MissTotals
from hwcount.analysis.verdict.sufficiency import Sufficiency
from hwcount.analysis.verdict.weights import Weights
from hwcount.data.access_ops import READ
from hwcount.data.recording import Recording
from hwcount.data.tables import HardwareInfo


class AccessFigures(NamedTuple):
    """The figures of a `results.Access`. None stands for one that the source does not know."""

    seen: int | None = None
    invalidations: int | None = None
    latency: float | None = None
    hitm_local: int | None = None
    hitm_remote: int | None = None
    peer: int | None = None


class CountedRows(NamedTuple):
    """Rows to total by some key."""

    thread: Column
    code: Column
    callers: Column  # the number of a call chain
    cpu: Column  # -1 for none
    access: Column  # -1 for none
    counts: dict[str, Column]  # by name; "false" and "true" are always among them

    def take(self, rows: Column) -> "CountedRows":
        counts = {name: column[rows] for name, column in self.counts.items()}
        return CountedRows(
            self.thread[rows],
            self.code[rows],
            self.callers[rows],
            self.cpu[rows],
            self.access[rows],
            counts,
        )


class LineUses(NamedTuple):
    """The uses of cache lines, for the timeline."""

    accesses: LineAccesses
    shown: Column  # how many accesses each row shows, which decides its line's class
    counted: Column  # how many it adds to the totals


class UseCounts(NamedTuple):
    """How many uses of memory each access stands for, whether they were contended or not."""

    in_all: Column
    at_address: Column  # those that are known to be on the line of its address


class TransferRows(NamedTuple):
    """Each row counts the times that one thread took a line from another."""

    taken_by: Column
    taken_from: Column
    times: Column


# It takes the pid, the tid and the time of some moments, and returns which of them to keep.
MomentFilter: TypeAlias = Callable[[Column, Column, Column], Column]


class Selection(NamedTuple):
    """The masks with which a filter chooses a part of a recording."""

    samples: Column
    accesses: Column | None = None  # None: all those of the chosen samples
    # If a filter chooses whole instructions or whole threads, their totals still hold.
    instructions: Column | None = None
    threads: Column | None = None
    regions: tuple[RegionCoverage, ...] = ()  # if it chooses regions of a run with slots of time
    moments: MomentFilter | None = None  # if it can choose among the times without samples too


class BaseEvidence(ABC):
    """`rows` are always rows of the recording's accesses."""

    unit: ClassVar[str]  # what a finding counts
    timeline_unit: ClassVar[str]
    sees_every_access: ClassVar[bool]
    # Whether its numbers of accesses by time and by data are estimates.
    estimates_line_uses: ClassVar[bool] = False

    def __init__(self, recording: Recording) -> None:
        self.recording = recording

    # Classes, findings and the verdict

    @abstractmethod
    def classify(self, line_size: int, progress: Progress) -> Classes:
        """Returns the class of each access, with its reason."""

    @cached_property
    def weights(self) -> Weights:
        return self._make_weights()

    @abstractmethod
    def _make_weights(self) -> Weights: ...

    @abstractmethod
    def sufficiency(self, classes: Classes, line_size: int) -> Sufficiency:
        """Returns whether this run saw enough to be called clean."""

    @abstractmethod
    def sufficiency_of_part(
        self, whole: Sufficiency, regions: Sequence[RegionCoverage]
    ) -> Sufficiency:
        """Returns the same for a part that a filter chose, given that of the whole run."""

    def doubt_about_small_objects(
        self, small: list[Column], min_share: float, has_findings: bool
    ) -> str | None:
        """Returns why contended objects that are too small for findings rule out "clean"."""
        return None

    def is_handed_over(self, object_number: int, rows: Column) -> Column:
        """Returns which of an object's contended accesses only passed it to another thread."""
        return np.zeros(len(rows), bool)

    def is_loaded(self, rows: Column) -> bool:
        """Returns whether the threads read the data of these accesses, and do not only store it."""
        reads = self.recording.accesses.op[rows] & READ != 0
        seen = np.maximum(self.weights.counts[rows], 1)
        return bool(np.average(reads, weights=seen) >= thresholds.MIN_LOADED_PART)

    # Risks

    @abstractmethod
    def use_counts(self) -> UseCounts: ...

    @abstractmethod
    def would_contend(self, accesses: LineAccesses, line_size: int) -> Column:
        """Returns which of these rows would be contended, had they been on these lines."""

    # Totals

    @property
    def single_threaded(self) -> bool:
        """Whether it counted the misses of processes that each had one thread."""
        return False

    @abstractmethod
    def counts_of(self, rows: Column) -> Column:
        """Returns how many of `unit` each of these accesses has."""

    def count(self, rows: Column) -> int:
        return int(self.counts_of(rows).sum())

    @abstractmethod
    def access_figures(self, rows: Column) -> AccessFigures: ...

    def memory_totals(self) -> MemoryTotals:
        return MemoryTotals()

    def miss_totals(self) -> MissTotals | None:
        return None

    @abstractmethod
    def counts_by_instruction(self, classes: Classes) -> dict[str, Column]:
        """Returns each count that the source knows, as a column indexed by instruction."""

    @abstractmethod
    def counted_samples(self, classes: Classes) -> CountedRows:
        """Returns the rows to total by data or by CPU."""

    def counted_code(self, classes: Classes) -> CountedRows:
        """Returns the rows to total by code or by thread."""
        return self.counted_samples(classes)

    @abstractmethod
    def sharing_by_access(self, classes: Classes) -> tuple[Column, Column]:
        """Returns the false and the true sharing of each access, in `unit`."""

    @abstractmethod
    def transfers(self, classes: Classes, chosen: Column, line_size: int) -> TransferRows:
        """Returns who took the lines of the accesses in the mask `chosen`."""

    # Single rows

    @cached_property
    def known_callers(self) -> Column:
        """Each sample's call chain, or 0 where that is only a guess."""
        return self.recording.samples.callers

    @abstractmethod
    def line_uses(self, accesses: LineAccesses) -> LineUses: ...

    def has_byte_address(self, rows: Column) -> Column:
        """Returns which of these accesses are known to the byte, and not only to the line."""
        return np.ones(len(rows), bool)

    def extra_sample_columns(self) -> dict[str, Column]:
        """Returns the columns of `Profile.samples` that only this kind of evidence has."""
        return {}

    def hardware_info(self) -> HardwareInfo:
        """Returns what the CPU said of each sample. A zero stands for nothing."""
        zeros = np.zeros(len(self.recording.samples), np.uint64)
        return HardwareInfo(latency=zeros, data_source=zeros, period=zeros, cpu_time=zeros)

    def narrow_own_tables(self, part: Recording, selection: Selection) -> Recording:
        """Returns `part`, with the tables that only this kind has cut down to the selection."""
        return part

"""The sharing of a job's ranks."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from rich.console import Group, RenderableType

from hwcount.analysis.explore.grouping import Grouping, group
from hwcount.analysis.results import Summary
from hwcount.data.code import SourceFile
from hwcount.jobs.findings import merge_groupings, merge_summaries
from hwcount.jobs.ranks import Rank, spread_of, spread_table
from hwcount.profiling.base import Report
from hwcount.profiling.profile import Profile
from hwcount.reports.document import grouping_document, to_document
from hwcount.reports.tables import MAX_ROWS, grouping_text
from hwcount.reports.text import MAX_FINDINGS, plain, render

if TYPE_CHECKING:
    import pandas as pd


class JobProfile(Report):
    """Findings merged by object and source line, with their spread over the ranks."""

    def __init__(
        self,
        parts: Sequence[tuple[Rank, Summary]],
        sources: Mapping[str, SourceFile],
        min_share: float,
        unreadable: dict[str, str],
        reopen: Callable[[str], Profile],
    ) -> None:
        self._open, self._groupings = reopen, dict[str, Grouping]()
        self._parts, self._sources, self.unreadable = parts, sources, unreadable
        self.ranks = [rank for rank, _ in parts]
        self._summary, self.spread = merge_summaries(parts, min_share, list(unreadable.values()))

    @property
    def worst(self) -> Rank:
        """The one with the largest share of the top finding, or else the slowest."""
        top = next(iter(self.spread), None)
        return max(
            self.ranks, key=lambda r: (top is not None and r.rank == top.max_rank, r.seconds)
        )

    def _grouping(self, key: str) -> Grouping:
        if key not in self._groupings:
            each = [group(self._open(rank.file)._view, key) for rank in self.ranks]
            self._groupings[key] = merge_groupings(each)
        return self._groupings[key]

    def by(self, key: str) -> "pd.DataFrame":
        """As a Profile's, added over the ranks. It reads the files again."""
        from hwcount.reports.frames import grouping_frame

        return grouping_frame(self._grouping(key))

    def to_table(self, by: str, rows: int = MAX_ROWS) -> str:
        grouping = self._grouping(by)
        return grouping_text(replace(grouping, rows=grouping.rows[:rows]))

    def annotate(self) -> str:
        """Of the worst rank."""
        return f"Rank {self.worst.rank}:\n\n{self._open(self.worst.file).annotate()}"

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Of the worst rank."""
        profile = self._open(self.worst.file)
        note = f"This is only rank {self.worst.rank}, the worst of {len(self.ranks):,}."
        profile.notes.append(note)
        return profile.to_html(path)

    def to_dict(self, by: str | None = None) -> dict[str, Any]:
        document = to_document(self._summary, None)
        document["thread_matrix"] = None
        for finding, spread in zip(document["findings"], self.spread, strict=True):
            finding["spread"] = spread and asdict(spread)
        if by is not None:
            document["by"] = grouping_document(self._grouping(by))
        ranks = [asdict(r) | {"verdict": s.verdict, "total": s.total} for r, s in self._parts]
        return document | {"ranks": ranks, "unreadable": self.unreadable}

    def __rich__(self) -> RenderableType:
        spreads = {
            "seconds": (spread_of((rank, rank.seconds) for rank in self.ranks), ".2f"),
            self._summary.unit: (spread_of((r, s.total) for r, s in self._parts), ",.0f"),
            **{
                f"share of finding {n}": (s, ".1%")
                for n, s in enumerate(self.spread[:MAX_FINDINGS], 1)
            },
        }
        table = spread_table("over the ranks", spreads).split("\n")
        return Group(render(self._summary, self._sources), *map(plain, ["", *table]))

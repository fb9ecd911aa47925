"""The sharing of a job's ranks."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Group, RenderableType

from hwcount._util.outputs import replacing
from hwcount.analysis.compare.acceptance import with_baseline
from hwcount.analysis.compare.merge import RankSummaries, merge_groupings, merge_summaries
from hwcount.analysis.compare.ranks import Rank, spread_of
from hwcount.analysis.explore.function_names import FunctionNames
from hwcount.analysis.explore.grouping import Grouping, group
from hwcount.analysis.results import Summary, Verdict, verdict_of
from hwcount.data.baseline import Baseline
from hwcount.data.code import SourceFile
from hwcount.jobs.spread_table import SpreadRow, spread_table
from hwcount.profiling.base import ProfileBase
from hwcount.profiling.profile import Profile
from hwcount.reports.document import grouping_document, to_document
from hwcount.reports.tables import MAX_ROWS, grouping_text, not_measured_text
from hwcount.reports.text import MAX_FINDINGS, plain, render

if TYPE_CHECKING:
    import pandas as pd


def _contended_share(summary: Summary) -> float | None:
    """A rank that could not judge has no share, and not a share of 0."""
    if summary.doubts and not summary.findings:
        return None
    return min(sum(finding.share for finding in summary.findings), 1)


class JobProfile(ProfileBase):
    """Findings merged by their ids, with their spread over the ranks."""

    def __init__(
        self,
        parts: RankSummaries,
        sources: Mapping[str, SourceFile],
        min_share: float,
        unreadable: dict[str, str],
        reopen: Callable[[str], Profile],
        baseline: Baseline | None = None,
        warning: str | None = None,
    ) -> None:
        self._parts = parts
        self._sources = sources
        self._min_share = min_share
        self._reopen = reopen
        self._groupings: dict[str, Grouping] = {}
        self.unreadable = unreadable
        self.ranks = [rank for rank, _ in parts]
        self.warning = warning  # that the files come from different programs
        summary, self.spread = merge_summaries(parts, min_share, list(unreadable.values()))
        if warning:
            summary = replace(summary, warning=warning, notes=[*summary.notes, warning])
        self._summary = with_baseline(summary, baseline)

    @property
    def worst(self) -> Rank:
        """The rank with the largest share of the top finding, or else the slowest."""
        candidates = self.ranks
        if self.spread and (top := self.spread[0]):
            candidates = [rank for rank in self.ranks if rank.rank == top.max_rank]
        return max(candidates, key=lambda rank: rank.seconds)

    def _verdict_of_rank(self, summary: Summary) -> Verdict:
        """A rank's summary has even its smallest findings, which are needed only for merging."""
        findings = [one for one in summary.findings if one.share >= self._min_share]
        return verdict_of(findings, summary.doubts)

    def _spread_rows(self) -> list[SpreadRow]:
        seconds = spread_of((rank, rank.seconds) for rank in self.ranks)
        totals = spread_of((rank, summary.total) for rank, summary in self._parts)
        return [SpreadRow("seconds", seconds, ".2f"), SpreadRow(self._summary.unit, totals, ",.0f")]

    @cached_property
    def _function_names(self) -> FunctionNames:
        return FunctionNames(self._reopen(self.worst.file)._view.recording.catalogue)

    def _grouping(self, key: str) -> Grouping:
        if key not in self._groupings:
            views = (self._reopen(rank.file)._view for rank in self.ranks)
            of_ranks = [group(view, key, functions=self._function_names) for view in views]
            self._groupings[key] = merge_groupings(of_ranks)
        return self._groupings[key]

    def by(self, key: str) -> "pd.DataFrame":
        """Returns `Profile.by`, added over the ranks. It reads the files again."""
        from hwcount.reports.frames import grouping_frame, qualified

        return qualified(grouping_frame(self._grouping(key)), self._summary)

    def to_table(self, by: str, rows: int = MAX_ROWS) -> str:
        """Returns the top of `by`, as `--by` prints it."""
        grouping = self._grouping(by)
        if self.not_measured and not grouping.rows:
            return not_measured_text(self.not_measured)
        return grouping_text(replace(grouping, rows=grouping.rows[:rows]))

    def annotate(self) -> str:
        """Returns the annotated code of the worst rank."""
        return f"Rank {self.worst.rank}:\n\n{self._reopen(self.worst.file).annotate()}"

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Returns the job's page, which has the timeline and the code of the worst rank. It is also
        written to `path`, if given."""
        from hwcount.reports.page import Job, RankRow, render_page

        ranks = [
            RankRow(rank, self._verdict_of_rank(own), own.total, _contended_share(own))
            for rank, own in self._parts
        ]
        job = Job(self._summary, self._sources, ranks, self.spread, self._spread_rows(), self.worst)
        shown = self._reopen(job.shown.file)
        page = render_page(shown._view, shown._summary, shown._timeline, job)
        if path is not None:
            with replacing(Path(path)) as file:
                file.write(page.encode(errors="replace"))
        return page

    def _folded_counts(self) -> Counter[str]:
        return sum((self._reopen(rank.file)._folded_counts() for rank in self.ranks), Counter())

    def to_dict(self, by: str | None = None) -> dict[str, Any]:
        """Returns what `--json` writes, or `--json` with `--by`."""
        document = to_document(self._summary, bands=None)
        document["thread_matrix"] = None
        for finding, spread in zip(document["findings"], self.spread, strict=True):
            finding["spread"] = asdict(spread) if spread else None
        if by is not None:
            document["by"] = grouping_document(self._grouping(by))
        document["ranks"] = [
            asdict(rank) | {"verdict": self._verdict_of_rank(summary), "total": summary.total}
            for rank, summary in self._parts
        ]
        document["unreadable"] = self.unreadable
        return document

    def __rich__(self) -> RenderableType:
        rows = self._spread_rows()
        for number, spread in enumerate(self.spread[:MAX_FINDINGS], 1):
            rows.append(SpreadRow(f"share of finding {number}", spread, ".1%"))
        table = [plain(line) for line in ["", *spread_table(rows)]]
        return Group(render(self._summary, self._sources), *table)

"""What the page of a job has, beyond that of one run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hwcount.analysis.compare.identity import match_by_identity
from hwcount.analysis.compare.ranks import Rank, Spread
from hwcount.analysis.results import Finding, Summary, Verdict
from hwcount.data.code import SourceFile

VERDICT_TITLES = {  # the worst first
    "false_sharing": "false sharing",
    "true_sharing": "true sharing",
    "inconclusive": "inconclusive",
    "clean": "clean",
}


class RankRow(NamedTuple):
    rank: Rank
    verdict: Verdict
    total: int | None
    share: float | None  # that of its findings together, if it could judge


@dataclass(frozen=True)
class Job:
    summary: Summary  # the merged one
    sources: Mapping[str, SourceFile]
    ranks: list[RankRow]
    shares: list[Spread | None]  # for each finding
    figures: Sequence[tuple[str, Spread | None, str]]  # each with its title and its format
    shown: Rank  # the one whose recording gives the sections that cannot be merged

    @property
    def worst_ranks_first(self) -> list[RankRow]:
        order = list(VERDICT_TITLES)
        return sorted(
            self.ranks,
            key=lambda row: (not row.rank.status, order.index(row.verdict), -(row.share or 0)),
        )

    @property
    def verdict_counts(self) -> dict[str, int]:
        counts = Counter[str](row.verdict for row in self.ranks)
        return {title: counts[name] for name, title in VERDICT_TITLES.items() if counts[name]}

    def numbered(self, findings: list[Finding]) -> list[tuple[int, Finding]]:
        """Returns one rank's findings, each with the number that it has in the job."""
        numbers = {finding.id: number for number, finding in enumerate(self.summary.findings, 1)}
        return [
            (numbers[merged[0].id], finding)
            for match in match_by_identity([self.summary.findings, findings])
            if (merged := match.get(0))
            for finding in match.get(1, ())
        ]

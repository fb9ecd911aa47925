"""Running every check, and the result."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any, get_args

from hwcount.checking import counters, facts, sources
from hwcount.checking.results import CountCheck, Outcome, SourceCheck


@dataclass(frozen=True)
class CheckReport:
    counts: list[CountCheck]
    sources: list[SourceCheck]

    @property
    def totals(self) -> dict[str, int]:
        found = Counter(check.outcome for check in self.counts)
        found.update(check.outcome for check in self.sources)
        return {outcome: found[outcome] for outcome in get_args(Outcome)}

    def to_dict(self) -> dict[str, Any]:
        return {
            "totals": self.totals,
            "system": facts.system_facts(),
            "events": facts.event_facts(),
            **asdict(self),
        }


def run_checks() -> CheckReport:
    counts = [*counters.check_counters(), *counters.check_sampling()]
    verdicts: list[SourceCheck] = []
    for source in sources.SOURCES:
        verdicts += sources.check_source(source)
    return CheckReport(counts, verdicts)

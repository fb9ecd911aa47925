"""Running every check, and the result."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar, get_args

from hwcount._util.faults import report_fault
from hwcount.checking import counters, facts, sources
from hwcount.checking.results import CountCheck, Outcome, SourceCheck
from hwcount.errors import Error

_Check = TypeVar("_Check", CountCheck, SourceCheck)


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
        document: dict[str, Any] = {"totals": self.totals}
        faults = []
        for key, gather in (("system", facts.system_facts), ("events", facts.event_facts)):
            try:
                document[key] = gather()
            except Exception as error:
                document[key] = None
                faults.append(report_fault(error, f"describing the {key}"))
        return {**document, **asdict(self), "faults": faults}


def _collect(checks: Iterator[_Check], on_failure: _Check) -> list[_Check]:
    """Returns the checks that were made. If the code between two of them fails, they end with
    `on_failure`, which then says why."""
    made = []
    try:
        for check in checks:
            made.append(check)
    except (Error, OSError) as error:
        made.append(replace(on_failure, outcome="inconclusive", reason=str(error)))
    except Exception as error:
        reason = report_fault(error, "preparing a check")
        made.append(replace(on_failure, outcome="disagrees", reason=reason))
    return made


def run_checks() -> CheckReport:
    counts = _collect(counters.check_counters(), CountCheck("other events", "count"))
    counts += _collect(counters.check_sampling(), CountCheck("other events", "sample"))
    verdicts: list[SourceCheck] = []
    for source in sources.SOURCES:
        verdicts += _collect(sources.check_source(source), SourceCheck(source, "other work", ""))
    return CheckReport(counts, verdicts)

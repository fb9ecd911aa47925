"""Each finding of two runs, beside the same data in the other run."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from hwcount.analysis.compare.identity import Identified, match_by_identity
from hwcount.analysis.compare.measured_run import Contention, MeasuredRun
from hwcount.analysis.results import Finding, Identity


@dataclass
class Side:
    """What one run saw of the data. The findings have the largest first."""

    run: MeasuredRun
    findings: list[Finding] = field(default_factory=list)
    contentions: list[Contention] = field(default_factory=list)

    @property
    def identities(self) -> list[Identity]:
        return [one.identity for one in self.findings] + [one.identity for one in self.contentions]

    @property
    def count(self) -> int:
        if self.findings and not self.run.is_modelled:
            return sum(finding.count for finding in self.findings)
        return round(self.cost) if self.findings else sum(one.count for one in self.contentions)

    @property
    def cost(self) -> float:
        if self.findings:
            return sum(finding.share for finding in self.findings) * self.run.whole_cost
        return sum(one.cost for one in self.contentions)

    @property
    def share(self) -> float:
        return self.cost / self.run.whole_cost if self.cost else 0


@dataclass
class Pair:
    before: Side
    after: Side

    @property
    def finding(self) -> Finding:
        """The later run's, if it has one."""
        return (self.after.findings or self.before.findings)[0]


def _pairs_by_id(before: MeasuredRun, after: MeasuredRun) -> Iterator[Pair]:
    earlier: list[Sequence[Identified]] = [before.summary.findings, *before.contentions]
    for match in match_by_identity([*earlier, after.summary.findings, *after.contentions]):
        pair = Pair(Side(before), Side(after))
        for number, things in match.items():
            side = pair.before if number < len(earlier) else pair.after
            side.findings += [thing for thing in things if isinstance(thing, Finding)]
            side.contentions += [thing for thing in things if isinstance(thing, Contention)]
        yield pair


def _loose_keys(side: Side, other_run: MeasuredRun) -> list[Hashable]:
    """Returns what the data may still be known by, if its program or its variable was renamed."""
    identity = side.identities[0]
    module = identity.module if identity.module in other_run.modules else None
    names = [identity.name, *sorted(identity.aliases)] if module is None else []
    return [(module, name) for name in (*names, identity.origin) if name]


def pair_findings(before: MeasuredRun, after: MeasuredRun) -> list[Pair]:
    pairs = list(_pairs_by_id(before, after))
    only_before: dict[Hashable, Pair] = {}
    for pair in pairs:
        if not pair.after.identities:
            for key in _loose_keys(pair.before, after):
                only_before.setdefault(key, pair)
    for pair in pairs:
        if not pair.before.identities:
            for key in _loose_keys(pair.after, before):
                if (earlier := only_before.get(key)) and not earlier.after.identities:
                    earlier.after, pair.after = pair.after, earlier.after
                    break
    return [pair for pair in pairs if pair.before.findings or pair.after.findings]

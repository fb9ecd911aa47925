"""Each finding of two runs, beside the same data in the other run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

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
    is_renamed: bool = False  # so the names of its fields do not compare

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


def _has_other_module(old: Identity, new: Identity) -> bool:
    return old.name in {new.name, *new.aliases} or new.name in old.aliases


def _has_other_variable(old: Identity, new: Identity) -> bool:
    """An optimiser may drop a heap block's variable, and leave only the pointers to it."""
    if not old.allocator or old.allocator != new.allocator:
        return False
    if not (old.fields and new.fields):
        return True
    return old.type == new.type and not old.pointers.isdisjoint(new.pointers)


def pair_findings(before: MeasuredRun, after: MeasuredRun) -> list[Pair]:
    pairs = list(_pairs_by_id(before, after))
    only_before = [pair for pair in pairs if not pair.after.identities]
    only_after = [pair for pair in pairs if not pair.before.identities]
    for is_same in (_has_other_module, _has_other_variable):
        for old, new in product(only_before, only_after):
            matters = old.before.findings or new.after.findings
            is_open = matters and new.after.identities and not old.after.identities
            if is_open and is_same(old.before.identities[0], new.after.identities[0]):
                old.after, new.after = new.after, old.after
                old.is_renamed = is_same is _has_other_variable
    return [pair for pair in pairs if pair.before.findings or pair.after.findings]

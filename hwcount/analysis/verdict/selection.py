"""Which contended objects are findings, and which are left out."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from hwcount._util.columns import Column, groups, number_rows
from hwcount._util.log import logger
from hwcount.analysis.classify.line_accesses import objects_of
from hwcount.analysis.classify.reasons import tally_reasons
from hwcount.analysis.compare.identity import with_ids
from hwcount.analysis.group_sums import group_numbers
from hwcount.analysis.plurals import plural_is
from hwcount.analysis.results import Finding
from hwcount.analysis.verdict.findings import FindingMaker
from hwcount.analysis.verdict.partners import Partners
from hwcount.analysis.verdict.runtime_objects import as_runtime_object
from hwcount.analysis.views import View
from hwcount.defaults import MIN_SHARE


@dataclass
class LeftOut:
    """The contended objects that are not findings."""

    too_small: list[Column] = field(default_factory=list)  # the accesses of each
    minor_shares: list[float] = field(default_factory=list)  # those under the minimum share
    highest_minor_share: float = 0  # the most that one of those may really have
    handed_over_shares: list[float] = field(default_factory=list)
    missing_sites: set[str] = field(default_factory=set)  # why findings have no allocation site

    def doubt_about_undercounting(self, min_share: float) -> str | None:
        if self.highest_minor_share < max(min_share, MIN_SHARE):
            return None
        return (
            "Some contended data seems to cost little, but it may take up to "
            f"{self.highest_minor_share:.0%} of the time. Intel's CPUs count only a few of the "
            "slow loads. `--min-share 0` shows that data, and `hwcount sharing --source timer` "
            "measures its cost."
        )

    def notes(self, min_share: float) -> list[str]:
        notes = sorted(self.missing_sites)
        if shares := self.minor_shares:
            notes.append(
                f"{plural_is(len(shares), 'small finding')} hidden ({sum(shares):.1%} in all), "
                f"because the minimum share is {min_share:g}. `--min-share 0` shows everything."
            )
        if shares := self.handed_over_shares:
            notes.append(
                f"{plural_is(len(shares), 'finding')} left out ({sum(shares):.1%} in all), because "
                "the data was only handed over from one thread to another. It had fewer than two "
                "misses for each cache line."
            )
        return notes


def _split_by_busiest_instruction(view: View, rows: Column) -> list[Column]:
    """Nothing names the things in an unnamed area, so the code that uses them tells them apart."""
    code = view.recording.accesses.code[rows]
    lines = group_numbers(view.recording.accesses.address[rows] // np.uint64(view.line_size))
    uses, firsts = number_rows(lines, code)
    use_counts = np.bincount(uses, view.evidence.weights.counts[rows])
    quietest_first = firsts[np.argsort(use_counts, kind="stable")]
    busiest_code = np.empty(lines.max() + 1, np.int32)
    busiest_code[lines[quietest_first]] = code[quietest_first]  # a line keeps the last assigned
    return [rows[part] for _, part in groups(busiest_code[lines])]


def contended_objects(view: View, contended: Column) -> Iterator[tuple[int, Column]]:
    """Yields the number of each contended object, with its contended accesses."""
    for number, part in groups(objects_of(view.recording, contended)):
        is_area = view.recording.catalogue.objects[number].is_unnamed_area
        if is_area and number not in view.classes.interleavings:
            for rows in _split_by_busiest_instruction(view, contended[part]):
                yield number, rows
        else:
            yield number, contended[part]


def _rows_to_report(view: View, number: int, rows: Column, left_out: LeftOut) -> Column | None:
    """Returns those of an object's contended accesses that make a finding, and notes the rest."""
    weights = view.evidence.weights
    min_share = view.options.min_share
    count = weights.count(rows)
    if count < weights.min_finding_count:
        if count:
            left_out.too_small.append(rows)
        return None
    share = weights.share(rows)
    if share < min_share:
        left_out.minor_shares.append(share)
        highest = weights.highest_share(rows)
        left_out.highest_minor_share = max(left_out.highest_minor_share, highest)
        return None

    is_handed_over = view.evidence.is_handed_over(number, rows)
    if not is_handed_over.any():
        return rows

    def is_enough(some: Column) -> bool:
        return weights.count(some) >= weights.min_finding_count and weights.share(some) >= min_share

    handed_over = rows[is_handed_over]
    rest = rows[~is_handed_over]
    if is_enough(handed_over) or not is_enough(rest):
        left_out.handed_over_shares.append(weights.share(handed_over))
    return rest if is_enough(rest) else None


def objects_to_report(
    view: View, contended: Column, left_out: LeftOut
) -> Iterator[tuple[int, Column]]:
    """Yields the number and the accesses of each object that makes a finding."""
    partners = Partners(view)
    for number, all_rows in contended_objects(view, contended):
        rows = _rows_to_report(view, number, all_rows, left_out)
        if rows is not None and partners.exist_for(number, rows):
            yield number, rows


def _log_reasons(view: View, number: int, rows: Column, finding: Finding) -> None:
    if not logger.isEnabledFor(logging.DEBUG):
        return
    title = view.recording.catalogue.objects[number].title
    lines = [
        f"The {finding.kind} sharing of {title} has these reasons, counted in recorded accesses:"
    ]
    for reason, count in tally_reasons(view.classes.reasons[rows]).items():
        lines.append(f"{count:>11,} {reason.name}: {reason.sentence}")
    logger.debug("\n".join(lines))


def select_findings(view: View) -> tuple[list[Finding], LeftOut]:
    """Returns the findings, with the largest share first."""
    maker = FindingMaker(view)
    whole_run_maker = FindingMaker(view.whole) if view.filters else None
    findings = []
    left_out = LeftOut()
    for number, rows in objects_to_report(view, maker.contended, left_out):
        finding = maker.make(number, rows)
        if whole_run_maker:
            # The drawing and the advice need the other threads, which a filter may have left out.
            all_rows = whole_run_maker.on_the_same_lines(number, view.rows_in_whole(rows))
            unfiltered = whole_run_maker.make(number, all_rows)
            finding = replace(
                finding,
                line_map=unfiltered.line_map,
                advice=unfiltered.advice,
                fix=unfiltered.fix,
                edit=unfiltered.edit,
                identity=unfiltered.identity,
            )
            if len({tid for access in finding.accesses for tid in access.tids}) < 2:
                finding = replace(finding, kind=unfiltered.kind)  # one thread has no transfers
        finding = as_runtime_object(view, rows, finding)
        _log_reasons(view, number, rows, finding)
        findings.append(finding)
        if cause := view.recording.catalogue.objects[number].why_no_site:
            left_out.missing_sites.add(cause)
    return with_ids(sorted(findings, key=lambda finding: -finding.share)), left_out

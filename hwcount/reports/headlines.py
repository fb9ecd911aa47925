"""The sentences that open a report, and the notes that they leave to be said."""

from typing import NamedTuple

from hwcount.analysis.plurals import plural
from hwcount.analysis.results import PRIVATE_MISSES, Finding, Summary
from hwcount.reports.explanations import basis_of_clean
from hwcount.reports.phrases import (
    TITLES,
    counts_of_classes,
    gaps_in_counts,
    leads_with_misses,
    opening_caveats,
    percent,
    small_percent,
    whole_of,
)
from hwcount.reports.waiting import losses, size_of_share


class Headline(NamedTuple):
    tone: str  # "false", "true", "clean", "inconclusive", "waiting" or "misses"
    lead: str
    rest: str


class _Ranked(NamedTuple):
    is_likely: bool
    size: float
    headline: Headline


def _miss_headline(summary: Summary) -> Headline:
    assert summary.misses and summary.total is not None
    misses = summary.misses
    rest = f"in {plural(misses.accesses or 0, 'access')}"
    if misses.accesses:
        rest += f" ({small_percent(summary.total / misses.accesses)})"
    if misses.cold == summary.total and misses.capacity is None:
        rest += ", all cold." if summary.total else "."
    else:
        rest += f": {', '.join(counts_of_classes(misses, PRIVATE_MISSES))}."
    return Headline("misses", plural(summary.total, "miss"), rest)


def _acceptance(findings: list[Finding]) -> str | None:
    accepted = sum(finding.accepted for finding in findings)
    if not accepted:
        return None
    if len(findings) == 1:
        return "It is accepted."
    return f"{accepted:,} of them {'is' if accepted == 1 else 'are'} accepted."


def _sharing_headlines(summary: Summary) -> list[_Ranked]:
    """A mixed finding is split between the two."""
    ranked = []
    for tone in ("false", "true"):
        shares = [
            (
                finding.false_share if tone == "false" else finding.share - finding.false_share,
                finding,
            )
            for finding in summary.findings
            if finding.kind in (tone, "mixed")
        ]
        if not shares:
            continue
        total = min(sum(share for share, _ in shares), 1)
        is_likely = any(finding.cost == "likely" for _, finding in shares)
        rest = f"{percent(total)} of {whole_of(summary)}, on {plural(len(shares), 'object')}."
        if not is_likely:
            rest += " It may cost nothing."
        if acceptance := _acceptance([finding for _, finding in shares]):
            rest += f" {acceptance}"
        headline = Headline(tone, f"{TITLES[tone]}:", rest)
        ranked.append(_Ranked(is_likely, _size_of_sharing(summary, total), headline))
    return ranked


def _verdict_headlines(summary: Summary) -> list[_Ranked]:
    if summary.verdict == "inconclusive":
        return [_Ranked(False, 0, Headline("inconclusive", "Inconclusive.", summary.notes[0]))]
    if summary.verdict == "clean":
        return [
            _Ranked(False, 0, Headline("clean", "Clean:", "no contended cache line was found."))
        ]
    return _sharing_headlines(summary)


def _size_of_sharing(summary: Summary, share: float) -> float:
    """Samples are taken only on a CPU, so their shares must shrink to compare with a wait's."""
    if not (waiting := summary.waiting):
        return share
    shares = waiting.shares
    return size_of_share(
        waiting, share * (shares.working + (shares.stalled or 0) + (shares.spinning or 0))
    )


def headlines(summary: Summary) -> list[Headline]:
    """Returns the sentences that open a report. What is likely to cost the most comes first."""
    if summary.not_measured and not summary.findings:
        return [Headline("inconclusive", "Not measured.", summary.not_measured)]
    if leads_with_misses(summary):
        return [_miss_headline(summary)]
    ranked = _verdict_headlines(summary)
    for loss in losses(summary.waiting)[:1]:
        ranked.append(_Ranked(True, loss.size, Headline("waiting", loss.lead, loss.rest)))
    return [one.headline for one in sorted(ranked, reverse=True)]


def leads_with_waiting(summary: Summary) -> bool:
    return headlines(summary)[0].tone == "waiting"


def further_notes(summary: Summary) -> list[str]:
    """Returns the notes that the opening does not already give."""
    given = [headline.rest for headline in headlines(summary)]
    given += gaps_in_counts(summary) + opening_caveats(summary)
    notes = [note for note in summary.notes if note not in given and note != summary.warning]
    if not leads_with_misses(summary):
        return notes
    # The verdict comes with the reason for it, unless that stands at the top.
    reasons = [doubt.message for doubt in summary.doubts if doubt.message in notes]
    verdict = " ".join([f"The verdict on sharing is {summary.verdict}.", *reasons])
    if basis := basis_of_clean(summary):
        verdict += f" {basis}"
    return [*(note for note in notes if note not in reasons), verdict]

"""The comparisons, as a terminal shows them."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from hwcount._util.plain_text import aligned, harmless
from hwcount.checking.results import CountCheck, SourceCheck

_WORDS = {"agrees": "agrees", "disagrees": "DISAGREES", "inconclusive": "inconclusive"}
_WIDTH = 100


def _count_table(checks: Sequence[CountCheck]) -> list[str]:
    rows = [
        [
            _WORDS[check.outcome],
            check.event,
            check.through,
            check.work or "",
            str(check.cpu),
            f"{check.expected:,}",
            f"{check.measured:,}",
            f"{check.lowest:,} to {check.highest:,}",
        ]
        for check in checks
        if check.measured is not None
    ]
    heading = ["Outcome", "Event", "Through", "Work", "CPU", "Expected", "Measured", "Tolerance"]
    return ["", *aligned([heading, *rows], "<<<<>")] if rows else []


def _source_table(checks: Sequence[SourceCheck]) -> list[str]:
    rows = [
        [_WORDS[check.outcome], check.used or "", check.work, check.expected, check.verdict]
        for check in checks
        if check.verdict
    ]
    heading = ["Outcome", "Source", "Work", "Expected", "Verdict"]
    return ["", *aligned([heading, *rows], "<")] if rows else []


def _label(check: CountCheck | SourceCheck) -> str:
    if isinstance(check, SourceCheck):
        return f"the {check.source} source"
    return check.event if check.through == "count" else f"{check.event} through {check.through}"


def _reason_lines(checks: Sequence[CountCheck | SourceCheck]) -> list[str]:
    labels: dict[tuple[str, str], list[str]] = {}
    for check in checks:
        if check.reason:
            # Without a PMU, what else a preset lacks is of no interest here.
            reason = check.reason.partition(". Besides, ")[0].rstrip(".")
            labels.setdefault((check.outcome, reason), []).append(_label(check))
    lines = []
    for (outcome, reason), alike in labels.items():
        title = outcome.replace("_", " ").capitalize()
        text = f"{title} ({reason}): {', '.join(dict.fromkeys(alike))}."
        lines += textwrap.wrap(harmless(text), _WIDTH, subsequent_indent="    ")
    return ["", *lines] if lines else []


def render(counts: Sequence[CountCheck], sources: Sequence[SourceCheck]) -> list[str]:
    checks: list[CountCheck | SourceCheck] = [*counts, *sources]
    totals = Counter(check.outcome for check in checks)
    summary = (
        f"Agree: {totals['agrees']}. Disagree: {totals['disagrees']}. "
        f"Inconclusive: {totals['inconclusive']}. Not tried: {totals['not_tried']}."
    )
    lines = [*_count_table(counts), *_source_table(sources), *_reason_lines(checks), "", summary]
    if totals["disagrees"]:
        lines.append("If this repeats on an idle machine, please report it with `--json FILE`.")
    return lines

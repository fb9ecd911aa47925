"""What the terminal report, the Markdown and the page of a comparison all say."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hwcount.analysis.compare.changes import (
    WORST_FIRST,
    Change,
    Changes,
    Cost,
    CountChange,
    FindingChange,
    RunFacts,
    WaitTime,
)
from hwcount.analysis.plurals import plural
from hwcount.analysis.results import CostUnit
from hwcount.reports.phrases import percent, shorten

_MAX_ROWS = 40
_MAX_FUNCTIONS_PER_EVENT = 8
_MAX_ADVISED = 5
_MIN_FUNCTION_PART = 0.01  # of the largest difference in its event
_COSTS = {
    "seconds": "A cost is CPU time.",
    "samples": "A cost is a number of samples.",
    "misses": "A cost is a number of modelled misses and invalidations.",
}
_RANGES = "Its range allows for sampling error and for the usual difference between two runs."
_MODELLED_RANGES = "Its range allows for the ways in which the threads may interleave."


class Row(NamedTuple):
    change: Change
    name: str  # the user's text, to be shown as code
    cells: tuple[str, ...]
    is_accepted: bool = False

    @property
    def label(self) -> str:
        return f"{self.change} (accepted)" if self.is_accepted else self.change


class Remark(NamedTuple):
    names: list[str]  # of the rows that it is about
    text: str


class Section(NamedTuple):
    title: str
    headings: tuple[str, ...]  # of the name, and of the cells
    rows: list[Row]
    remarks: list[Remark]
    legend: str
    word_cells: int = 0  # the first cells that are words, and not figures


class Run(NamedTuple):
    label: str
    command: str
    facts: str


class Outline(NamedTuple):
    tone: Change
    headline: str
    runs: list[Run]
    sections: list[Section]
    notes: list[str]


def _amount(value: float, unit: CostUnit) -> str:
    if unit != "seconds":
        return f"{value:,.0f}"
    return f"{value:.2f}" if value >= 0.095 else f"{value:.3f}"


def _cost(cost: Cost | None, unit: CostUnit) -> str:
    if not cost:
        return "none seen"
    amount, low, high = (_amount(value, unit) for value in (cost.cost, cost.low, cost.high))
    return f"{amount}{' s' if unit == 'seconds' else ''} ({low} to {high})"


def _kinds(finding: FindingChange) -> str:
    kinds = [cost.kind for cost in (finding.before, finding.after) if cost and cost.kind]
    return ", then ".join(dict.fromkeys(kinds))


def _remarks(named_texts: Iterable[tuple[str, str | None]]) -> list[Remark]:
    """Returns each text once."""
    names: dict[str, list[str]] = {}
    for name, text in named_texts:
        if text and name not in names.setdefault(text, []):
            names[text].append(name)
    return [Remark(own, text) for text, own in names.items()]


def _legend(text: str, shown: int, total: int) -> str:
    return f"{text} The JSON has {plural(total - shown, 'more row')}." if total > shown else text


def _findings(changes: Changes, unit: CostUnit) -> Section:
    shown = changes.findings[:_MAX_ROWS]
    rows = [
        Row(
            one.change,
            one.id,
            (_kinds(one), _cost(one.before, unit), _cost(one.after, unit)),
            one.accepted,
        )
        for one in shown
    ]
    to_fix = [one for one in shown if one.change in ("new", "worse") and not one.accepted]
    remarks = _remarks(
        [(one.id, one.advice) for one in to_fix[:_MAX_ADVISED]]
        + [(one.id, one.why) for one in shown]
    )
    legend = f"{_COSTS[unit]} {_MODELLED_RANGES if unit == 'misses' else _RANGES}"
    legend = _legend(legend, len(shown), len(changes.findings))
    return Section("Findings", ("id", "sharing", "before", "after"), rows, remarks, legend, 1)


def _time(time: WaitTime | None) -> str:
    return f"{_amount(time.seconds, 'seconds')} s ({percent(time.share)})" if time else "none seen"


def _waits(changes: Changes) -> Section:
    shown = changes.waits[:_MAX_ROWS]
    rows = [
        Row(one.change, one.id, (shorten(one.object or ""), _time(one.before), _time(one.after)))
        for one in shown
    ]
    remarks = _remarks((one.id, one.why) for one in shown)
    legend = "A wait's time is that of all the threads together."
    legend = _legend(legend, len(shown), len(changes.waits))
    return Section("Waits", ("wait", "object", "before", "after"), rows, remarks, legend, 1)


def _count_cells(count: CountChange) -> tuple[str, ...]:
    values = ["missing" if value is None else f"{value:,}" for value in (count.before, count.after)]
    return *values, "" if count.ratio is None else f"{count.ratio:,.3f}"


def _event_name(count: CountChange) -> str:
    return f"{count.name}*" if count.modelled else count.name


def _modelled_legend(counts: Sequence[CountChange]) -> str:
    return "A * marks a modelled count." if any(count.modelled for count in counts) else ""


def _events(changes: Changes) -> Section:
    counts = changes.events
    rows = [Row(one.change, _event_name(one), _count_cells(one)) for one in counts]
    remarks = _remarks((one.name, one.why) for one in counts)
    legend = f"The tolerance is {changes.tolerance * 100:g}%. {_modelled_legend(counts)}".strip()
    return Section("Events", ("event", "before", "after", "ratio"), rows, remarks, legend)


def _parts(noun: str, shown: list[CountChange], total: int, remarks: list[Remark]) -> Section:
    rows = [
        Row(one.change, one.region or one.function or "", (_event_name(one), *_count_cells(one)))
        for one in shown
    ]
    headings = (noun, "event", "before", "after", "ratio")
    legend = _legend("", len(shown), total).strip()
    return Section(f"{noun.capitalize()}s", headings, rows, remarks, legend, 1)


def _regions(changes: Changes) -> Section:
    shown = sorted(changes.regions, key=lambda one: WORST_FIRST.index(one.change))[:_MAX_ROWS]
    of_events = {one.why for one in changes.events}
    remarks = _remarks((one.region or "", one.why) for one in shown if one.why not in of_events)
    return _parts("region", shown, len(changes.regions), remarks)


def _difference(count: CountChange) -> int:
    return abs((count.after or 0) - (count.before or 0))


def _functions(changes: Changes) -> Section:
    """Only the events that changed need explaining."""
    shown = []
    for name in dict.fromkeys(
        one.name for one in (*changes.events, *changes.regions) if one.change != "same"
    ):
        own = [one for one in changes.functions if one.name == name][:_MAX_FUNCTIONS_PER_EVENT]
        shown += [
            one for one in own if _difference(one) >= _MIN_FUNCTION_PART * _difference(own[0])
        ]
    return _parts("function", shown, len(changes.functions), [])


def _tally(noun: str, changes: Iterable[Change]) -> str:
    """Returns such as "Findings: 1 new, 2 fixed."."""
    counts = Counter(changes)
    parts = [f"{counts[change]:,} {change}" for change in WORST_FIRST if counts[change]]
    return f"{noun}: {', '.join(parts)}." if parts else ""


def _headline(changes: Changes) -> str:
    accepted = sum(one.accepted for one in changes.findings)
    sentences = [_tally("Findings", (one.change for one in changes.findings))]
    if accepted:
        sentences.append(f"{accepted:,} of them {'is' if accepted == 1 else 'are'} accepted.")
    if changes.kind == "sharing" and not changes.findings:
        sentences.append("Neither run has a finding.")
        for which, run in (("earlier", changes.before), ("later", changes.after)):
            if run.verdict == "inconclusive":
                sentences.append(f"The {which} is inconclusive.")
    sentences += [
        _tally("Waits", (one.change for one in changes.waits)),
        _tally("Events", (one.change for one in changes.events)),
        _tally("Counts in regions", (one.change for one in changes.regions)),
    ]
    return " ".join(filter(None, sentences))


def _run(label: str, run: RunFacts, is_slowed: bool) -> Run:
    facts = [f"{run.seconds:.2f} s{' under the model' if is_slowed else ''}"]
    if run.verdict:
        facts = [run.verdict.replace("_", " "), f"{run.source} source", *facts]
    if run.useful is not None:
        facts.append(f"{run.useful:.2f} threads at work")
    if run.status:
        facts.append(f"exit status {run.status}")
    return Run(label, shorten(shlex.join(run.command or [])), ", ".join(facts))


def _unsaid(changes: Changes) -> list[str]:
    """Returns the notes, but for those on a doubt that some finding's remark already gives."""
    remarks = " ".join(one.why or "" for one in changes.findings[:_MAX_ROWS])
    said = tuple(
        doubt for doubt in changes.before.doubts + changes.after.doubts if doubt in remarks
    )
    return [note for note in changes.notes if not note.endswith(said)]


def outline_of(changes: Changes) -> Outline:
    sections = [_waits(changes), _events(changes), _regions(changes), _functions(changes)]
    if changes.cost_unit:
        sections.insert(0, _findings(changes, changes.cost_unit))
    is_slowed = changes.cost_unit == "misses" or any(one.modelled for one in changes.events)
    return Outline(
        tone=min(changes.checked, key=WORST_FIRST.index, default="same"),
        headline=_headline(changes),
        runs=[_run("Before", changes.before, is_slowed), _run("After", changes.after, is_slowed)],
        sections=[section for section in sections if section.rows],
        notes=_unsaid(changes),
    )

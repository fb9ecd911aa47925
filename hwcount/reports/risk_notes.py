"""What the terminal and the page say of risks."""

from hwcount.analysis.plurals import plural, plural_is
from hwcount.analysis.results import Risk, Summary
from hwcount.analysis.risks.placements import WIDE_LINE_BYTES
from hwcount.reports.phrases import object_description

_MAX_RISKS = 5
_MAX_NAMES = 3


def _with_cause(summary: Summary, cause: str) -> list[Risk]:
    return [risk for risk in summary.risks if risk.cause == cause]


def _listed(fields: list[str]) -> str:
    *others, last = [f"`{field}`" for field in fields]
    return f"{', '.join(others)} and {last}" if others else last


def risk_warnings(summary: Summary) -> list[str]:
    """Returns a paragraph for each risk that another run or build could bring about here."""
    return [
        f"{object_description(risk.object)}. It is clean only by luck, at {_listed(risk.fields)}. "
        f"{risk.when}"
        for risk in _with_cause(summary, "alignment")[:_MAX_RISKS]
    ]


def risk_remarks(summary: Summary) -> list[str]:
    """Data that is padded for this machine is sound here, so all of it gets one sentence."""
    remarks = []
    hidden = len(_with_cause(summary, "alignment")) - _MAX_RISKS
    if hidden > 0:
        remarks.append(f"{plural_is(hidden, 'more risk')} not shown. --json gives them all.")
    objects = [risk.object for risk in _with_cause(summary, "line_size")]
    if names := list(dict.fromkeys(one.name or object_description(one) for one in objects)):
        listed = ", ".join(names[:_MAX_NAMES])
        if len(names) > _MAX_NAMES:
            listed += f" and {plural(len(names) - _MAX_NAMES, 'more object')}"
        remarks.append(
            f"With {WIDE_LINE_BYTES}-byte cache lines, threads could share a line in {listed}."
        )
    return remarks

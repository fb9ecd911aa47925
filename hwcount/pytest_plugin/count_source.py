"""What --hwcount-source means for some events."""

from collections.abc import Iterable
from typing import cast

from hwcount.counting.model.request import Source, chosen_source, count_request
from hwcount.counting.plan import make_plan
from hwcount.events.model import model_formula


def source_in_force(option: str | None) -> Source:
    return cast(Source, chosen_source(option))


def modelled_among(events: Iterable[str], source: Source) -> list[str]:
    """Returns the events that a block would take from the model. No events mean the defaults."""
    if source == "hardware":
        return []
    plan = make_plan(list(events), "skip", kernel=False, request=count_request(source, None))
    return [event.name for event in plan.events if event.modelled]


def advice_on_missing(event: str, source: Source) -> str:
    """Returns a sentence on what the option does for an event that was not counted."""
    if source != "hardware":
        return f"That was with --hwcount-source {source}."
    if lack := model_formula(event).absent:
        return f"--hwcount-source auto would not help: {lack}."
    return "With --hwcount-source auto, a model counts it without a PMU."

"""Adding up what some ranks or threads may not know."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

Result = TypeVar("Result")


def total(values: Iterable[Any]) -> Any:
    """Returns the sum, or None if any of the values is None."""
    every = list(values)
    return None if None in every else sum(every)


def weighted_mean(values_and_weights: Iterable[tuple[float | None, float]]) -> float | None:
    """Returns the mean of the values that are known and have some weight, if there are any."""
    known = [
        (value, weight) for value, weight in values_and_weights if value is not None and weight
    ]
    if not known:
        return None
    return sum(value * weight for value, weight in known) / sum(weight for _, weight in known)


def add_fields(parts: Sequence[Result], names: Iterable[str], **others: Any) -> Result:
    """Returns the first of these dataclasses, with the named fields totalled and `others` set."""
    first: Any = parts[0]
    totals = {name: total(getattr(part, name) for part in parts) for name in names}
    result: Result = replace(first, **totals, **others)
    return result

"""Adding up what some ranks or threads may not know."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

Result = TypeVar("Result")


def total(values: Iterable[Any]) -> Any:
    """Missing if any of them is."""
    every = list(values)
    return None if None in every else sum(every)


def mean(values: Iterable[tuple[float | None, float]]) -> float | None:
    """Of values with their weights."""
    known = [(value, weight) for value, weight in values if value is not None and weight]
    return sum(v * w for v, w in known) / sum(w for _, w in known) if known else None


def summed(parts: Sequence[Result], names: Iterable[str], **others: Any) -> Result:
    """The first of these dataclasses, with the totals of some fields."""
    first: Any = parts[0]
    totals = {name: total(getattr(part, name) for part in parts) for name in names}
    result: Result = replace(first, **totals, **others)
    return result


def gathered(keyed: Iterable[tuple[object, Result]]) -> list[list[Result]]:
    groups: dict[object, list[Result]] = {}
    for key, item in keyed:
        groups.setdefault(key, []).append(item)
    return list(groups.values())

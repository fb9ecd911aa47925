"""Modelled counts by function or by line."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from hwcount.defaults import COUNT_PLACES
from hwcount.errors import UsageError

# These stand in place of a function's name.
NOT_PLACED = "[not placed]"
UNNAMED_CODE = "[unnamed code]"
GENERATED_CODE = "[generated code]"


@dataclass(frozen=True)
class PlaceRow:
    function: str  # or, without a symbol, the module and the offset at which the function starts
    file: str | None
    line: int | None
    module: str | None
    values: dict[str, int]  # of each modelled event that was counted


@dataclass(frozen=True)
class Places:
    """The rows add up to the totals, and the largest by the first event comes first."""

    key: str  # "function" or "line"
    rows: list[PlaceRow]


def _without_lines(rows: Sequence[PlaceRow]) -> list[PlaceRow]:
    """An instruction that the compiler gave no line joins the rest of its function."""
    files: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    for row in rows:
        if row.file:
            files[row.function, row.module].add(row.file)
    only_files = {function: min(own) for function, own in files.items() if len(own) == 1}
    return [
        replace(row, file=row.file or only_files.get((row.function, row.module)), line=None)
        for row in rows
    ]


def add_up(key: str, rows: Sequence[PlaceRow], names: Sequence[str]) -> Places:
    """Returns a row for each function or line in which any of the named events fell."""
    sums: dict[tuple[str, str | None, int | None, str | None], dict[str, int]] = {}
    for row in _without_lines(rows) if key == "function" else rows:
        place = (row.function, row.file, row.line, row.module)
        values = sums.setdefault(place, dict.fromkeys(names, 0))
        for name in names:
            values[name] += row.values[name]
    added = [PlaceRow(*place, values) for place, values in sums.items() if any(values.values())]
    added.sort(key=lambda row: (row.function, row.file or "", row.line or 0, row.module or ""))
    added.sort(key=lambda row: list(row.values.values()), reverse=True)
    return Places(key, added)


def remainder(totals: Mapping[str, int], rows: Iterable[PlaceRow]) -> PlaceRow:
    """Returns the row that makes these rows add up to the totals."""
    values = dict(totals)
    for row in rows:
        for name in values:
            values[name] -= row.values[name]
    return PlaceRow(NOT_PLACED, None, None, None, values)


def regrouped(places: Places | None, key: str) -> Places:
    """Returns the places by a key that the user gave, or raises UsageError."""
    if key not in COUNT_PLACES:
        raise UsageError(f"counts can be given by function or by line, not by {key!r}")
    if places is None or (key, places.key) == ("line", "function"):
        raise UsageError(
            f"these counts were not kept by {key}. "
            f"`hwcount stat --source model --by {key}` keeps modelled counts that way."
        )
    if key == places.key:
        return places
    return add_up("function", places.rows, list(places.rows[0].values) if places.rows else [])

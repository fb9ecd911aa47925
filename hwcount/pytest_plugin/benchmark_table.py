"""The benchmarks' counts, for the terminal."""

from collections.abc import Iterator, Mapping
from typing import TypedDict

from hwcount._util.plain_text import aligned
from hwcount.counting.model.request import Source
from hwcount.pytest_plugin.count_source import advice_on_missing


class BenchmarkCounts(TypedDict):
    """These are the keys in pytest-benchmark's saved results."""

    iterations: int
    per_iteration: dict[str, float | None]
    missing: dict[str, str]
    modelled: list[str]


def _cell(count: float | None) -> str:
    if count is None:
        return "-"
    return format(count, ",.0f" if count >= 100 else ".3g")


def _columns(counts: BenchmarkCounts) -> dict[str, float | None]:
    """A modelled count never shares a column with a PMU's."""
    return {
        f"{event} (modelled)" if event in counts["modelled"] else event: count
        for event, count in counts["per_iteration"].items()
    }


def _short_name(node_id: str) -> str:
    path, bracket, parameters = node_id.partition("[")
    return path.rpartition("::")[2] + bracket + parameters


def table_lines(counts_by_test: Mapping[str, BenchmarkCounts], source: Source) -> Iterator[str]:
    by_test = {test: _columns(counts_by_test[test]) for test in sorted(counts_by_test)}
    headings = list(dict.fromkeys(heading for columns in by_test.values() for heading in columns))
    # The names are those in pytest-benchmark's table, unless two would be the same.
    names = list(map(_short_name, by_test))
    if len(set(names)) < len(names):
        names = list(by_test)
    rows = [["Name", *headings]]
    for name, columns in zip(names, by_test.values(), strict=True):
        rows.append([name, *(_cell(columns.get(heading)) for heading in headings)])
    yield from aligned(rows, "<>")
    if any(counts["modelled"] for counts in counts_by_test.values()):
        yield "Modelled counts come from a model and not from a PMU. No timed round ran under it."
    missing = (pair for counts in counts_by_test.values() for pair in counts["missing"].items())
    for event, why in dict.fromkeys(missing):
        yield f"{event} was not counted: {why.rstrip('.')}. {advice_on_missing(event, source)}"

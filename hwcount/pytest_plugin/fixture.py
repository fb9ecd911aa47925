"""What the `hwcount` fixture gives."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import pytest

import hwcount

_COUNTING_NAMES = ("count", "stat", "Regions", "EventSet")
_MEASURING_NAMES = (*_COUNTING_NAMES, "sharing", "sample")


class Recorder:
    """The fixture's name hides the module in a test, so it has all the module's names."""

    def __init__(self, count_source: str | None) -> None:
        self._count_source = count_source
        self._results: list[object] = []

    def _with_recording(self, measure: Callable[..., Any], counts: bool) -> Callable[..., Any]:
        @wraps(measure, updated=())
        def call(*arguments: Any, **keywords: Any) -> Any:
            follows_option = counts and keywords.get("source") is None
            if follows_option:
                keywords["source"] = self._count_source
            try:
                result = measure(*arguments, **keywords)
            except (hwcount.EventUnavailable, hwcount.SourceUnavailable) as error:
                advice = "\nIn pytest, --hwcount-source sets the source of counts."
                pytest.skip(f"{error}{advice if follows_option else ''}")
            self._results.append(result)
            return result

        return call

    def __getattr__(self, name: str) -> Any:
        found = getattr(hwcount, name)
        if name not in _MEASURING_NAMES:
            return found
        return self._with_recording(found, counts=name in _COUNTING_NAMES)

    def add_to_report(self, item: pytest.Item) -> None:
        item.add_report_section("call", "hwcount", "\n\n".join(map(repr, self._results)))

"""What the `hwcount` fixture gives."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import pytest

import hwcount

_MEASURING_NAMES = ("count", "stat", "sharing", "sample", "Regions", "EventSet")


class Recorder:
    """The fixture's name hides the module in a test, so it has all the module's names."""

    def __init__(self) -> None:
        self._results: list[object] = []

    def _with_recording(self, measure: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(measure, updated=())
        def call(*arguments: Any, **keywords: Any) -> Any:
            try:
                result = measure(*arguments, **keywords)
            except (hwcount.EventUnavailable, hwcount.SourceUnavailable) as error:
                pytest.skip(str(error))
            self._results.append(result)
            return result

        return call

    def __getattr__(self, name: str) -> Any:
        found = getattr(hwcount, name)
        return self._with_recording(found) if name in _MEASURING_NAMES else found

    def add_to_report(self, item: pytest.Item) -> None:
        item.add_report_section("call", "hwcount", "\n\n".join(map(repr, self._results)))

"""The JSON report."""

from typing import Any

import msgspec

from hwcount.analysis.explore.grouping import Grouping
from hwcount.analysis.results import Band, Summary

SCHEMA = 1
# As text, because a JSON number cannot be relied on to hold 64 bits.
_ADDRESSES = ("address", "ip", "offset", "cache_lines")


def _with_hex(value: Any, is_address: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _with_hex(item, key in _ADDRESSES) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_hex(item, is_address) for item in value]
    return hex(value) if is_address and value is not None else value


def to_document(summary: Summary, bands: list[Band] | None) -> dict[str, Any]:
    document = _with_hex(msgspec.to_builtins(summary))
    exact = summary.misses is not None
    timeline = {"timeline": msgspec.to_builtins(bands), "timeline_is_lower_bound": not exact}
    doubts = {
        "doubts": [doubt.message for doubt in summary.doubts],
        "doubt_causes": [doubt.cause.value for doubt in summary.doubts],
    }
    return {"schema": SCHEMA, **document, **doubts, **timeline}


def grouping_document(grouping: Grouping) -> dict[str, Any]:
    return {"key": grouping.key, "rows": grouping.rows}

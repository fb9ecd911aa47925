"""The JSON report."""

from typing import Any

import msgspec

from hwcount.analysis.explore.grouping import Grouping
from hwcount.analysis.results import Band, Summary

SCHEMA = 1
# These are written as text, because a JSON number cannot be relied on to hold 64 bits.
_ADDRESS_KEYS = ("address", "ip", "offset", "cache_lines")


def _with_hex_addresses(value: Any, is_address: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _with_hex_addresses(item, key in _ADDRESS_KEYS) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_hex_addresses(item, is_address) for item in value]
    if is_address and value is not None:
        return hex(value)
    return value


def to_document(summary: Summary, bands: list[Band] | None) -> dict[str, Any]:
    document = {
        "schema": SCHEMA,
        **_with_hex_addresses(msgspec.to_builtins(summary, str_keys=True)),
    }
    for finding in document["findings"]:
        del finding["edit"], finding["identity"]
    document["doubts"] = [doubt.message for doubt in summary.doubts]
    document["doubt_causes"] = [doubt.cause.value for doubt in summary.doubts]
    document["timeline"] = msgspec.to_builtins(bands)
    # Only a source that saw every access has totals of misses.
    document["timeline_is_lower_bound"] = summary.misses is None
    document["timeline_accesses_are_estimates"] = bands is not None and summary.misses is not None
    return document


def grouping_document(grouping: Grouping) -> dict[str, Any]:
    return {"key": grouping.key, "rows": grouping.rows}

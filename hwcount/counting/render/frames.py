"""DataFrames. Import this only when one is asked for: pandas is slow to load."""

from collections.abc import Sequence
from dataclasses import fields

import pandas as pd

from hwcount._util.frame_text import encodable
from hwcount.counting.metrics import derive_metrics
from hwcount.counting.model.caches import spell_caches
from hwcount.counting.places import Places
from hwcount.counting.tally import CountRow, EventCount

_DTYPES = {"value": "Int64", "raw": "Int64", "coverage": "Float64", "modelled": "bool"}


def _event_cell(event: EventCount, column: str) -> object:
    if column == "caches":
        return spell_caches(event.caches) or None
    return encodable(getattr(event, column))


def event_frame(events: Sequence[EventCount]) -> pd.DataFrame:
    columns = {}
    for field in fields(EventCount):
        cells = [_event_cell(event, field.name) for event in events]
        columns[field.name] = pd.Series(cells, dtype=_DTYPES.get(field.name, "string"))
    return pd.DataFrame(columns).assign(times_slowed=any(event.modelled for event in events))


def _marked(frame: pd.DataFrame, modelled: Sequence[str]) -> pd.DataFrame:
    """Names the modelled events in a column, since `attrs` would be lost in a file or a join."""
    if not modelled:
        return frame
    return frame.assign(modelled=encodable(" ".join(modelled)), times_slowed=True)


def _least_coverage(row: CountRow) -> float | None:
    return min((share for share in row.coverage.values() if share is not None), default=None)


def row_frame(
    rows: Sequence[CountRow], keys: Sequence[str], events: Sequence[EventCount]
) -> pd.DataFrame:
    """Returns columns for the rows' `keys`, the events, the coverage and the metrics."""
    modelled = [event.name for event in events if event.modelled]
    frame = pd.DataFrame({key: [encodable(getattr(row, key)) for row in rows] for key in keys})
    for name in (event.name for event in events):
        frame[encodable(name)] = pd.array([row.values[name] for row in rows], "Int64")
    frame["coverage"] = pd.array([_least_coverage(row) for row in rows], "Float64")
    metrics = pd.DataFrame([derive_metrics(row.values, row.seconds, modelled) for row in rows])
    return _marked(frame.join(metrics), modelled)


def place_frame(places: Places, modelled: Sequence[str]) -> pd.DataFrame:
    """Returns columns for the place, the modelled events and the metrics."""
    rows = places.rows
    keys = {"function": "string", "file": "string", "line": "Int64", "module": "string"}
    if places.key != "line":
        del keys["line"]
    frame = pd.DataFrame(index=range(len(rows)))
    for key, dtype in keys.items():
        frame[key] = pd.Series([encodable(getattr(row, key)) for row in rows], dtype=dtype)
    for name in modelled:
        frame[encodable(name)] = pd.array([row.values[name] for row in rows], "Int64")
    metrics = pd.DataFrame([derive_metrics(row.values, None, modelled) for row in rows])
    return _marked(frame.join(metrics), modelled)

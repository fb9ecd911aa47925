"""DataFrames. Import this only when one is asked for: pandas is slow to load."""

from collections.abc import Sequence
from dataclasses import fields

import pandas as pd

from hwcount._util.frame_text import encodable
from hwcount.counting.metrics import derive_metrics
from hwcount.counting.tally import CountRow, EventCount

_NUMBER_DTYPES = {"value": "Int64", "raw": "Int64", "coverage": "Float64"}


def event_frame(events: Sequence[EventCount]) -> pd.DataFrame:
    columns = {}
    for field in fields(EventCount):
        cells = [encodable(getattr(event, field.name)) for event in events]
        columns[field.name] = pd.Series(cells, dtype=_NUMBER_DTYPES.get(field.name, "string"))
    return pd.DataFrame(columns)


def _least_coverage(row: CountRow) -> float | None:
    return min((share for share in row.coverage.values() if share is not None), default=None)


def row_frame(rows: Sequence[CountRow], keys: Sequence[str], names: Sequence[str]) -> pd.DataFrame:
    """Returns columns for the rows' `keys`, the named events, the coverage and the metrics."""
    frame = pd.DataFrame({key: [encodable(getattr(row, key)) for row in rows] for key in keys})
    for name in names:
        frame[encodable(name)] = pd.array([row.values[name] for row in rows], "Int64")
    frame["coverage"] = pd.array([_least_coverage(row) for row in rows], "Float64")
    metrics = pd.DataFrame([derive_metrics(row.values, row.seconds) for row in rows])
    return frame.join(metrics)

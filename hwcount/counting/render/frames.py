"""DataFrames. Import this only when one is asked for: pandas is slow to load."""

from collections.abc import Sequence
from dataclasses import fields

import pandas as pd

from hwcount._util.frame_text import encodable
from hwcount.counting.metrics import derive_metrics
from hwcount.counting.tally import CountRow, EventCount


def event_frame(events: Sequence[EventCount]) -> pd.DataFrame:
    columns = {
        f.name: [encodable(getattr(event, f.name)) for event in events] for f in fields(EventCount)
    }
    kinds = {"value": "Int64", "raw": "Int64", "coverage": "Float64"}
    return pd.DataFrame({k: pd.Series(v, dtype=kinds.get(k, "string")) for k, v in columns.items()})


def row_frame(rows: Sequence[CountRow], keys: Sequence[str], names: Sequence[str]) -> pd.DataFrame:
    """`coverage` is that of the row's least counted event."""
    frame = pd.DataFrame({key: [encodable(getattr(row, key)) for row in rows] for key in keys})
    for name in names:
        frame[encodable(name)] = pd.array([row.values[name] for row in rows], "Int64")
    coverages = [[part for part in row.coverage.values() if part is not None] for row in rows]
    frame["coverage"] = pd.array([min(parts, default=None) for parts in coverages], "Float64")
    return frame.join(pd.DataFrame([derive_metrics(row.values, row.seconds) for row in rows]))

"""Text for DataFrames."""

from collections.abc import Iterable, Mapping
from typing import Any


def encodable(value: Any) -> Any:
    """Returns the value in a form that `to_csv` and pyarrow's strings take.

    A name's bytes that are not UTF-8 arrive as lone surrogates, which both refuse. They are spelt
    out, so that distinct names stay distinct.
    """
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return value


def encodable_rows(rows: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    return [{column: encodable(value) for column, value in row.items()} for row in rows]

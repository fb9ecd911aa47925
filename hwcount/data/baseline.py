"""The findings that a project has accepted."""

from typing import Literal, NamedTuple


class Entry(NamedTuple):
    id: str
    reason: str | None = None
    # With "true", it stops applying if the sharing becomes mostly false.
    kind: Literal["true", "false", "mixed"] | None = None
    # It also stops if the sharing spreads beyond these fields.
    fields: tuple[str, ...] = ()


class Baseline(NamedTuple):
    file: str
    entries: tuple[Entry, ...]

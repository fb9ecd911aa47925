"""The findings that a project has accepted."""

from typing import Literal, NamedTuple


class Entry(NamedTuple):
    id: str
    reason: str | None = None
    # With "true", false sharing that later appears in the same data is not accepted.
    kind: Literal["true", "false", "mixed"] | None = None


class Baseline(NamedTuple):
    file: str
    entries: tuple[Entry, ...]

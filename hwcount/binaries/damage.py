"""A damaged binary costs its own names, never the run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

# The parsers meet bad bytes with whatever error the bytes happen to cause.
ignore_damage = suppress(Exception)


class Damage:
    """What could not be read of one file, for the report to say."""

    def __init__(self) -> None:
        self.causes: set[str] = set()

    @contextmanager
    def noting(self, part: str) -> Iterator[None]:
        try:
            yield
        except Exception:
            self.unreadable(part)

    def unreadable(self, part: str) -> None:
        self.causes.add(f"its {part} cannot be read")

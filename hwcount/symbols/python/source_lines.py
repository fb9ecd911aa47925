"""Finding a line in a Python file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def lines_matching(file: str, pattern: str, first: int, last: int) -> Iterator[int]:
    """Yields the numbers of the lines in a range that have the pattern outside a comment."""
    lines = []
    with suppress(OSError):
        if Path(file).is_file():
            lines = Path(file).read_text("utf-8", "replace").split("\n")
    for number, text in enumerate(lines[first - 1 : last], first):
        if re.search(pattern, text.partition("#")[0]):
            yield number

"""Text for a terminal, without loading a library to make it."""

import re
from collections.abc import Sequence

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def harmless(text: str) -> str:
    """Returns the text without anything that a terminal would obey, as names in a file may hold."""
    return _CONTROLS.sub("?", text.expandtabs(4))


def aligned(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """Returns the rows as the lines of a table.

    `alignments` has a < or a > for each column, and its last stands for any further ones.
    """
    cells = [list(map(harmless, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = alignments.ljust(len(widths), alignments[-1])
    formats = [f"{side}{width}" for side, width in zip(sides, widths, strict=False)]
    return ["  ".join(map(format, row, formats)).rstrip() for row in cells]

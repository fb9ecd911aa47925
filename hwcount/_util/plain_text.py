"""Text for a terminal, without loading a library to make it."""

import re
from collections.abc import Sequence

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def harmless(text: str) -> str:
    """Names and source come from the user's files: leave nothing that a terminal would obey."""
    return _CONTROLS.sub("?", text.expandtabs(4))


def aligned(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """`alignments` has a < or a > for each column; the last stands for any further ones."""
    cells = [list(map(harmless, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = alignments.ljust(len(widths), alignments[-1])
    return [
        "  ".join(f"{c:{side}{w}}" for c, side, w in zip(row, sides, widths, strict=False)).rstrip()
        for row in cells
    ]

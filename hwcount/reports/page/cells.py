"""Names and counts, as they stand in a table's cell."""

from pathlib import PurePath

from hwcount._util.plain_text import harmless
from hwcount.reports.page import limits
from hwcount.reports.phrases import shorten


def clip(name: str) -> str:
    return harmless(shorten(name, limits.MAX_NAME_CHARACTERS))


def base_name(path: str) -> str:
    return clip(PurePath(path).name)


def file_and_line(file: str | None, line: int | None) -> str | None:
    if not file:
        return None
    return f"{base_name(file)}:{line}" if line else base_name(file)


def group_digits(count: int) -> str:
    return f"{count:,}"

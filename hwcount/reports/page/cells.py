"""Names and counts, as they stand in a table's cell."""

from pathlib import PurePath

from hwcount._util.plain_text import harmless
from hwcount.reports.page import limits


def clipped(name: str) -> str:
    return harmless(name[: limits.NAME_LENGTH]) + "..." * (len(name) > limits.NAME_LENGTH)


def base_name(path: str) -> str:
    return clipped(PurePath(path).name)


def file_and_line(file: str | None, line: int | None) -> str | None:
    return base_name(file) + f":{line}" * bool(line) if file else None


def grouped_digits(count: int) -> str:
    return f"{count:,}"

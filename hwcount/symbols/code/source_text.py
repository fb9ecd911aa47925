"""Copies of the source lines that a report may quote."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from hwcount._util.log import logger
from hwcount.data.code import Frame, SourceFile

CONTEXT_LINES = 3
MAX_FILE = 16 << 20
MAX_LINE = 500
_BUILD_SLACK_SECONDS = 2  # copying a tree gives its files their times in any order


def copy_sources(frames: Iterable[Frame], built: Mapping[str, float]) -> dict[str, SourceFile]:
    wanted: dict[str, set[int]] = defaultdict(set)
    for frame in frames:
        if frame.file and frame.line and not frame.library:
            wanted[frame.file].update(
                range(frame.line - CONTEXT_LINES, frame.line + CONTEXT_LINES + 1)
            )
    copies = {}
    for file, numbers in wanted.items():
        try:
            path = Path(file)
            if path.is_file() and (status := path.stat()).st_size <= MAX_FILE:
                # Not splitlines: a compiler does not count a form feed as a new line.
                text = path.read_text("utf-8-sig", "replace").removesuffix("\n").split("\n")
                lines = {n: text[n - 1][:MAX_LINE] for n in sorted(numbers) if 0 < n <= len(text)}
                copies[file] = SourceFile(
                    lines, status.st_mtime > built[file] + _BUILD_SLACK_SECONDS
                )
            else:
                logger.info("%s is not quoted: it is missing or too large.", file)
        except OSError as error:
            logger.info("%s is not quoted: %s.", file, error.strerror)
    return copies

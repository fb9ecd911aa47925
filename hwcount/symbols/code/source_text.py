"""Copies of the source lines that a report may quote."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from hwcount._util.log import logger
from hwcount.data.code import Frame, SourceFile

CONTEXT_LINES = 3
MAX_FILE_BYTES = 16 << 20
MAX_LINE_CHARACTERS = 500
_BUILD_SLACK_SECONDS = 2  # copying a tree gives its files their times in any order


def _copy_lines(path: Path, numbers: set[int], build_time: float) -> SourceFile | None:
    """Returns None if the file is missing or too large."""
    if not path.is_file():
        return None
    status = path.stat()
    if status.st_size > MAX_FILE_BYTES:
        return None
    # Not splitlines: a compiler does not count a form feed as a new line.
    text = path.read_text("utf-8-sig", "replace").removesuffix("\n").split("\n")
    lines = {n: text[n - 1][:MAX_LINE_CHARACTERS] for n in sorted(numbers) if 0 < n <= len(text)}
    return SourceFile(lines, newer_than_binary=status.st_mtime > build_time + _BUILD_SLACK_SECONDS)


def copy_sources(
    frames: Iterable[Frame], build_times: Mapping[str, float], root: Path | None = None
) -> dict[str, SourceFile]:
    """Returns the lines round each of the user's own frames, by file.

    A file is looked for under `root`, which is a container's, and then where it was built.
    """
    wanted: dict[str, set[int]] = defaultdict(set)
    for frame in frames:
        if frame.file and frame.line and not frame.library:
            around = range(frame.line - CONTEXT_LINES, frame.line + CONTEXT_LINES + 1)
            wanted[frame.file].update(around)
    copies = {}
    for file, numbers in wanted.items():
        try:
            inside = root and _copy_lines(
                root / Path(file).absolute().relative_to("/"), numbers, build_times[file]
            )
            if copy := inside or _copy_lines(Path(file), numbers, build_times[file]):
                copies[file] = copy
            else:
                logger.info("%s is not quoted: it is missing or too large.", file)
        except OSError as error:
            logger.info("%s is not quoted: %s.", file, error.strerror)
    return copies

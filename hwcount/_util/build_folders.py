"""Where to build programs that are then run. Hardened machines mount /tmp with noexec."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hwcount.errors import OutputError


def _is_noexec(folder: Path) -> bool:
    return bool(os.statvfs(folder).f_flag & os.ST_NOEXEC)


def cache_folder() -> Path | None:
    """Returns the folder for programs that are kept, or None if there can be no such place."""
    with suppress(OSError, RuntimeError):
        home = Path(os.environ.get("XDG_CACHE_HOME", ""))
        folder = (home if home.is_absolute() else Path.home() / ".cache") / "hwcount/suite"
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK) and not _is_noexec(folder):
            return folder
    return None


def _candidate_folders() -> Iterator[Path]:
    with suppress(FileNotFoundError):
        yield Path(tempfile.gettempdir())
    yield from map(Path, ("/tmp", "/var/tmp"))
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        yield Path(runtime)
    if cache := cache_folder():
        yield cache
    yield Path("/dev/shm")
    with suppress(FileNotFoundError):
        yield Path.cwd()


def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    obstacles: dict[Path, str | None] = {}
    for place in _candidate_folders():
        try:
            if not _is_noexec(place):
                return tempfile.TemporaryDirectory(prefix="hwcount-", dir=place)
            obstacles[place] = "mounted noexec"
        except OSError as error:
            obstacles[place] = error.strerror
    tried = ", ".join(f"{place} ({why})" for place, why in obstacles.items())
    raise OutputError(
        f"there is no folder in which to build a program and run it: {tried}. "
        "Set TMPDIR to a folder that allows both"
    )


@contextmanager
def build_folder() -> Iterator[Path]:
    """Yields a temporary folder whose programs can be run."""
    with _temporary_folder() as name:
        yield Path(name)

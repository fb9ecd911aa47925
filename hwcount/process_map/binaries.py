"""Finding the very file that a mapping was made from."""

from collections.abc import Iterator
from collections.abc import Mapping as Lookup
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePath

from hwcount.elf import Image, open_image
from hwcount.kernel.process.held_files import HeldFiles
from hwcount.process_map.address_spaces import Mapping

# A file's times come from a clock that lags by up to a tick.
_CLOCK_SLACK_NS = 20_000_000
_MAX_FILES = 100_000
_PERF_ID_DIGITS = 40


def _is_unchanged(path: Path, wall_offset_ns: int, mapping: Mapping) -> bool:
    with suppress(OSError):
        status = path.stat()
        changed_at = min(status.st_mtime_ns, status.st_ctime_ns)
        mapped_at = mapping.birth + wall_offset_ns + _CLOCK_SLACK_NS
        return not mapping.birth or mapped_at >= changed_at
    return False


def open_if_unchanged(root: str | Path, wall_offset_ns: int, mapping: Mapping) -> Image | None:
    """Opens a file of a run that has just ended, unless it has changed since it was mapped.

    `wall_offset_ns` turns a record's time into the time of day.
    """
    path = Path(root, mapping.path.lstrip("/"))
    return open_image(path, root) if _is_unchanged(path, wall_offset_ns, mapping) else None


def open_held(files: HeldFiles, wall_offset_ns: int, mapping: Mapping) -> Image | None:
    """Does the same, but prefers a file that was held, since its path may now lead elsewhere."""
    path = files.root / mapping.path.removesuffix(" (deleted)").lstrip("/")
    _, _, inode = mapping.file
    held = files.binary(path.name, inode)
    if not held:
        return open_if_unchanged(files.root, wall_offset_ns, mapping)
    if not _is_unchanged(held, wall_offset_ns, mapping):
        return None
    return open_image(path, files.root, content=held)


def _has_id(image: Image, wanted: str) -> bool:
    own = (image.build_id or "")[:_PERF_ID_DIGITS]
    # Older perfs pad a short id with zeros.
    return bool(own) and own.ljust(_PERF_ID_DIGITS, "0") == wanted.ljust(_PERF_ID_DIGITS, "0")


class RecordedBinaries:
    """It opens the files of a run that was recorded earlier, perhaps on another machine.

    `folder` is where the user says that they are. `recorded_here_at` is the time of the recording,
    if it was made on this machine.
    """

    def __init__(
        self, build_ids: Lookup[str, str], folder: Path | None, recorded_here_at: float | None
    ) -> None:
        self._build_ids = build_ids
        self._folder = folder
        self._recorded_here_at = recorded_here_at

    @cached_property
    def _given_paths(self) -> list[Path]:
        if not self._folder:
            return []
        return list(islice(self._folder.rglob("*"), _MAX_FILES))

    @cached_property
    def _given_by_id(self) -> dict[str, Path]:
        paths = {}
        for path in self._given_paths:
            image = open_image(path)
            if image and image.has_code and image.build_id:
                paths[image.build_id[:_PERF_ID_DIGITS]] = image.path
        return paths

    def _given_namesakes(self, mapping: Mapping) -> list[Path]:
        name = PurePath(mapping.path.removesuffix(" (deleted)")).name
        return [path for path in self._given_paths if path.name == name]

    def _candidates(self, mapping: Mapping, build_id: str) -> Iterator[Path]:
        yield from self._given_namesakes(mapping)
        yield Path(mapping.path)
        yield Path.home() / ".debug/.build-id" / build_id[:2] / build_id[2:] / "elf"  # perf's cache
        if build_id in self._given_by_id:  # under another name
            yield self._given_by_id[build_id]

    def _open_by_id(self, mapping: Mapping, build_id: str) -> Image | None:
        for path in self._candidates(mapping, build_id):
            image = open_image(path)
            if image and _has_id(image, build_id):
                return image
        return None

    def _open_without_id(self, mapping: Mapping) -> Image | None:
        """Trusts only the user's word, or a file that is older than the recording."""
        for path in self._given_namesakes(mapping):
            if image := open_image(path):
                return image
        image = open_image(mapping.path)
        if image and self._recorded_here_at and image.modified < self._recorded_here_at:
            return image
        return None

    def __call__(self, mapping: Mapping) -> Image | None:
        if build_id := mapping.build_id or self._build_ids.get(mapping.path):
            return self._open_by_id(mapping, build_id)
        return self._open_without_id(mapping)

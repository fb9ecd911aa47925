"""Finding the very file that a mapping was made from."""

from collections.abc import Iterator
from collections.abc import Mapping as Lookup
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePath

from hwcount.elf import Image, open_image
from hwcount.process_map.address_spaces import Mapping

# A file's times come from a clock that lags by up to a tick.
_CLOCK_SLACK_NANOSECONDS = 20_000_000
_MAX_FILES = 100_000
_PERF_ID_DIGITS = 40


def open_if_unchanged(root: str, wall_offset: int, mapping: Mapping) -> Image | None:
    """For a run that has just ended. `wall_offset` turns a record's time into the time of day."""
    path = Path(root, mapping.path.lstrip("/"))
    with suppress(OSError):
        now, mapped_at = path.stat(), mapping.birth + wall_offset + _CLOCK_SLACK_NANOSECONDS
        if not mapping.birth or mapped_at >= min(now.st_mtime_ns, now.st_ctime_ns):
            return open_image(path, root)
    return None


def _same_id(image: Image, wanted: str) -> bool:
    """Older perfs pad a short id with zeros."""
    own = (image.build_id or "")[:_PERF_ID_DIGITS]
    return bool(own) and own.ljust(_PERF_ID_DIGITS, "0") == wanted.ljust(_PERF_ID_DIGITS, "0")


class RecordedBinaries:
    """For a file that was recorded earlier, perhaps elsewhere."""

    def __init__(
        self, build_ids: Lookup[str, str], folder: Path | None, recorded_here_at: float | None
    ) -> None:
        self._build_ids, self._folder, self._recorded_here_at = build_ids, folder, recorded_here_at

    @cached_property
    def _given(self) -> list[Path]:
        paths = self._folder.rglob("*") if self._folder else ()
        return list(islice(paths, _MAX_FILES))

    @cached_property
    def _given_by_id(self) -> dict[str, Path]:
        images = filter(None, map(open_image, self._given))
        ids = {image.build_id: image.path for image in images if image.has_code}
        return {key[:_PERF_ID_DIGITS]: path for key, path in ids.items() if key}

    def _places(self, path: str, build_id: str) -> Iterator[Path]:
        yield Path(path)
        yield Path.home() / ".debug/.build-id" / build_id[:2] / build_id[2:] / "elf"
        if build_id in self._given_by_id:  # under another name
            yield self._given_by_id[build_id]

    def __call__(self, mapping: Mapping) -> Image | None:
        name = PurePath(mapping.path.removesuffix(" (deleted)")).name
        given = (open_image(path) for path in self._given if path.name == name)
        if build_id := mapping.build_id or self._build_ids.get(mapping.path):
            for images in (given, map(open_image, self._places(mapping.path, build_id))):
                if found := next((i for i in images if i and _same_id(i, build_id)), None):
                    return found
            return None
        # With no id to check, trust only the user's word, or a file older than the recording.
        if found := next(filter(None, given), None):
            return found
        image, recorded_at = open_image(mapping.path), self._recorded_here_at
        return image if image and recorded_at and image.modified < recorded_at else None

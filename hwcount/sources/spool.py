"""Raw records wait on disk until the program ends, so that memory and both cores stay its own."""

import os
import tempfile
from collections.abc import Iterator

from hwcount.errors import OutputError
from hwcount.kernel.records import Format, Records

CHUNK_BYTES = 48 << 20


class Spool:
    def __init__(self, layout: Format) -> None:
        self._layout = layout
        try:
            self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        except OSError as error:
            raise OutputError(f"cannot make a temporary file: {error.strerror}") from error

    def close(self) -> None:
        self.file.close()

    @property
    def size(self) -> int:
        return os.fstat(self.file.fileno()).st_size

    def chunks(self, position: int = 0) -> Iterator[Records]:
        """At least one, though it may be empty."""
        end = self.size
        while True:
            wanted = min(CHUNK_BYTES, end - position)
            records = self._layout.parse(os.pread(self.file.fileno(), wanted, position))
            yield records
            if position + wanted == end or not records.length:
                return
            position += records.length

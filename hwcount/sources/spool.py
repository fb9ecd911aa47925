"""Raw records wait on disk until the program ends, so that memory and both cores stay its own."""

import tempfile
from collections.abc import Iterator
from typing import Self

from hwcount.errors import OutputError
from hwcount.kernel.event import Attr
from hwcount.kernel.records import Records, parse_records

CHUNK_BYTES = 48 << 20


class Spool:
    def __init__(self, attr: Attr) -> None:
        self._attr = attr
        self.size = 0
        self.failure: OSError | None = None
        try:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        except OSError as error:
            raise OutputError(f"cannot make a temporary file: {error.strerror}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def write(self, records: bytes | memoryview) -> None:
        """After a failure, such as a full disk, the rest is dropped and the start stays usable."""
        try:
            while records and not self.failure:
                written = self._file.write(records)
                self.size += written
                records = records[written:]
        except OSError as error:
            self.failure = error

    def chunks(self) -> Iterator[Records]:
        """At least one, though it may be empty."""
        position = 0
        while True:
            self._file.seek(position)
            wanted = min(CHUNK_BYTES, self.size - position)
            records = parse_records(self._attr, self._file.read(wanted))
            yield records
            if position + wanted == self.size or not records.length:
                return
            position += records.length

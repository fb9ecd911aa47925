"""Raw records wait on disk until the program ends, so that memory and both cores stay its own."""

import mmap
import os
import tempfile
from collections.abc import Iterator

from hwcount.data.access_ops import WRITE
from hwcount.data.data_source import label_stores
from hwcount.errors import OutputError
from hwcount.kernel.host.topology import online_cpus
from hwcount.kernel.perf.attr import Sample
from hwcount.kernel.perf.records import Format, Records
from hwcount.kernel.perf.rings import Rings
from hwcount.sources.live.sampler import Sampler

CHUNK_BYTES = 48 << 20


class Spool:
    """A temporary file of records, and the layout in which to read them."""

    def __init__(self, sampler: Sampler) -> None:
        # SPE's own event writes no samples, so the last event's layout is everyone's. One kind of
        # core may have only an event that never samples.
        last_events = [sampler.groups(cpu)[-1][-1] for cpu in online_cpus()]
        sampling_events = [attr for attr in last_events if attr.period > 0]
        self.layout = Format((sampling_events or last_events)[:1])
        self._operations = sampler.operations
        try:
            self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        except OSError as error:
            raise OutputError(f"cannot make a temporary file: {error.strerror}") from error

    def learn_events(self, rings: Rings) -> None:
        """Learns the ids of the rings' events, if samples carry an id by which to tell theirs."""
        if self.layout.attrs[0].sample_type & Sample.IDENTIFIER:
            attrs_by_id = rings.attrs_by_id()
            attrs = list(dict.fromkeys(attrs_by_id.values()))
            index_by_id = {key: attrs.index(attr) for key, attr in attrs_by_id.items()}
            self.layout = Format(attrs, index_by_id)

    def close(self) -> None:
        self.file.close()

    @property
    def size(self) -> int:
        return os.fstat(self.file.fileno()).st_size

    def _store_events(self) -> list[int]:
        operations = [self._operations.get(attr.code) for attr in self.layout.attrs]
        return [event for event, operation in enumerate(operations) if operation == WRITE]

    def _mapped(self, position: int, size: int) -> memoryview:
        if not size:
            return memoryview(b"")
        in_page = position % mmap.PAGESIZE
        flags = mmap.MAP_SHARED | mmap.MAP_POPULATE
        pages = mmap.mmap(
            self.file.fileno(), in_page + size, flags, mmap.PROT_READ, offset=position - in_page
        )
        return memoryview(pages)[in_page:]

    def chunks(self, position: int = 0) -> Iterator[Records]:
        """Yields the records from `position` on, in at least one chunk, which may be empty."""
        end = self.size
        while True:
            wanted = min(CHUNK_BYTES, end - position)
            records = self.layout.parse(self._mapped(position, wanted))
            label_stores(records.samples, self._store_events())
            yield records
            if position + wanted == end or not records.length:
                return
            position += records.length

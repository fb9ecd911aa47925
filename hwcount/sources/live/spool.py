"""Raw records wait on disk until the program ends, so that memory and both cores stay its own."""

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
    def __init__(self, sampler: Sampler) -> None:
        # SPE's own event writes no samples, so the last event's layout is everyone's. One kind of
        # core may have only an event that never samples.
        lasts = (sampler.groups(cpu)[-1][-1] for cpu in online_cpus())
        self.layout = Format([max(lasts, key=lambda attr: attr.period > 0)])
        self._operations = sampler.operations
        try:
            self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        except OSError as error:
            raise OutputError(f"cannot make a temporary file: {error.strerror}") from error

    def learn_events(self, rings: Rings) -> None:
        """From now on each sample is told by its event, if it carries an id."""
        if self.layout.attrs[0].sample_type & Sample.IDENTIFIER:
            by_id = rings.attrs_by_id()
            attrs = list(dict.fromkeys(by_id.values()))
            self.layout = Format(attrs, {key: attrs.index(attr) for key, attr in by_id.items()})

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
            records = self.layout.parse(os.pread(self.file.fileno(), wanted, position))
            operations = [self._operations.get(attr.code) for attr in self.layout.attrs]
            label_stores(records.samples, [n for n, op in enumerate(operations) if op == WRITE])
            yield records
            if position + wanted == end or not records.length:
                return
            position += records.length

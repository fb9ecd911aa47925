"""The parts of a perf.data file, in its file form and in its pipe form."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from hwcount.kernel.perf.attr import MIN_ATTR, Attr
from hwcount.kernel.perf.records import MAX_EVENTS, Format, Records, RecordType
from hwcount.sources.perf_data.features import Features, build_ids_in

MAGIC = b"PERFILE2"
_PIPE_HEADER_BYTES = 16
# The size of an event's entry, the offset and size of the events and of the data, and the features.
_FILE_HEADER = struct.Struct("=16xQQQQQ16x32s")
_SECTION = struct.Struct("=QQ")  # offset, size
_DIRECTORY_FEATURE = 24

_MAX_EVENT_IDS = 1 << 20
_MAX_UNPACKED_BYTES = 4 << 30
_MAX_UNPACKED_RATIO = 200
_UNPACKED_ALLOWANCE_BYTES = 64 << 20
# zstd expands a byte to at most some 32 KiB, so a step of this size stays bounded.
_UNPACK_STEP_BYTES = 1024


class UnusablePerfFile(Exception):
    """The message completes "the file ..."."""


@dataclass
class PerfFile:
    attrs: list[Attr] = field(default_factory=list)
    ids: dict[int, int] = field(default_factory=dict)  # from an event's id to its index in `attrs`
    sections: dict[int, memoryview] = field(default_factory=dict)  # by feature
    chunks: list[Records] = field(default_factory=list)
    truncated: bool = False

    def add_event(self, attr: memoryview, ids: memoryview) -> None:
        id_count = len(ids) // 8
        if len(self.attrs) >= MAX_EVENTS or len(self.ids) + id_count > _MAX_EVENT_IDS:
            raise UnusablePerfFile(
                f"has more than {MAX_EVENTS:,} events or {_MAX_EVENT_IDS:,} event ids"
            )
        if len(attr) < MIN_ATTR:
            raise UnusablePerfFile("is damaged: an event's description is cut short")
        self.ids |= dict.fromkeys(np.frombuffer(ids, "u8", id_count).tolist(), len(self.attrs))
        self.attrs.append(Attr.unpack(bytes(attr)))

    def records_of(self, kind: int) -> Iterator[memoryview]:
        for chunk in self.chunks:
            for _, record in chunk.of_type(kind):
                yield record

    def features(self) -> Features:
        features = Features(self.sections)
        for entry in self.records_of(RecordType.BUILD_ID):
            features.build_ids |= build_ids_in(entry)
        return features


def _integer(data: memoryview | bytes) -> int:
    return int.from_bytes(data, "little")


def _section(data: memoryview, entry_at: int) -> memoryview:
    offset, size = _SECTION.unpack_from(data, entry_at)
    return data[offset : offset + size]


def _read_feature_sections(data: memoryview, table_at: int, bits: int, file: PerfFile) -> None:
    """Reads the table after the data, which has an entry for each bit that is set."""
    features = [bit for bit in range(bits.bit_length()) if bits >> bit & 1]
    for index, feature in enumerate(features):
        entry_at = table_at + index * _SECTION.size
        has_entry = entry_at + _SECTION.size <= len(data)
        if not has_entry or sum(_SECTION.unpack_from(data, entry_at)) > len(data):
            file.truncated = True
            return
        file.sections[feature] = _section(data, entry_at)


def _read_file_form(data: memoryview, file: PerfFile) -> memoryview:
    """Fills in the events and the sections, and returns the records."""
    entry_size, events_at, events_size, start, size, bitmap = _FILE_HEADER.unpack_from(data)
    events_end = events_at + events_size
    if entry_size < MIN_ATTR + _SECTION.size or events_end > len(data):
        raise UnusablePerfFile("is truncated or damaged: its list of events is not whole")
    for entry_at in range(events_at, events_end - entry_size + 1, entry_size):
        ids_at = entry_at + entry_size - _SECTION.size
        file.add_event(data[entry_at:ids_at], _section(data, ids_at))
    feature_bits = _integer(bitmap)
    if feature_bits >> _DIRECTORY_FEATURE & 1:
        raise UnusablePerfFile(
            "is part of a directory from `perf record --threads`; record without that"
        )
    # perf writes the size last, so it is 0 if perf was killed.
    if not size or start + size > len(data):
        file.truncated = True
        return data[start:]
    _read_feature_sections(data, start + size, feature_bits, file)
    return data[start : start + size]


def _read_pipe_form(data: memoryview, file: PerfFile) -> memoryview:
    """Fills in the events and the sections, which here are records too, and returns them all."""
    body = data[_PIPE_HEADER_BYTES:]
    records = Format([]).parse(body)
    for _, record in records.of_type(RecordType.ATTR):
        attr_end = 8 + (_integer(record[12:16]) or MIN_ATTR)
        file.add_event(record[8:attr_end], record[attr_end:])
    for _, record in records.of_type(RecordType.FEATURE):
        file.sections[_integer(record[8:16])] = record[16:]
    return body


def _compressed_pieces(records: Records) -> Iterator[memoryview]:
    for _, record in records.of_type(RecordType.COMPRESSED, RecordType.COMPRESSED2):
        if record[0] == RecordType.COMPRESSED2:
            packed = record[16 : 16 + _integer(record[8:16])]
        else:
            packed = record[8:]
        for start in range(0, len(packed), _UNPACK_STEP_BYTES):
            yield packed[start : start + _UNPACK_STEP_BYTES]


def _decompress(records: Records, file: PerfFile) -> bytearray:
    """Returns what the compressed records hold.

    Together they are one zstd stream, and a record inside it may straddle two of them.
    """
    import zstandard

    limit = _MAX_UNPACKED_RATIO * records.length + _UNPACKED_ALLOWANCE_BYTES
    limit = min(limit, _MAX_UNPACKED_BYTES)
    stream = zstandard.ZstdDecompressor().decompressobj(read_across_frames=True)
    unpacked = bytearray()
    for piece in _compressed_pieces(records):
        try:
            unpacked += stream.decompress(piece)
        except zstandard.ZstdError:
            file.truncated = True
            break
        if len(unpacked) > limit:
            raise UnusablePerfFile(
                f"unpacks to more than the limit: {_MAX_UNPACKED_RATIO} times its size plus "
                f"{_UNPACKED_ALLOWANCE_BYTES >> 20} MiB, and {_MAX_UNPACKED_BYTES >> 30} GiB at "
                "most"
            )
    return unpacked


def read_structure(data: memoryview) -> PerfFile:
    file = PerfFile()
    try:
        (header_size,) = struct.unpack_from("=Q", data, len(MAGIC))
        if header_size == _PIPE_HEADER_BYTES:
            body = _read_pipe_form(data, file)
        else:
            body = _read_file_form(data, file)
    except struct.error:
        raise UnusablePerfFile("is truncated: its header is not whole") from None
    if not file.attrs:
        raise UnusablePerfFile("is truncated or damaged: it describes no event")
    layout = Format(file.attrs, file.ids)
    file.chunks.append(layout.parse(body))
    if unpacked := _decompress(file.chunks[0], file):
        file.chunks.append(layout.parse(memoryview(unpacked)))
    if any(chunk.length < len(chunk.buffer) for chunk in file.chunks):
        file.truncated = True
    return file

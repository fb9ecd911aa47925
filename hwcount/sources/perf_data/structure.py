"""The parts of a perf.data file, in its file form and in its pipe form."""

import struct
from dataclasses import dataclass, field

import numpy as np
import zstandard

from hwcount.kernel.perf.attr import MIN_ATTR, Attr
from hwcount.kernel.perf.records import MAX_EVENTS, Format, Records, RecordType
from hwcount.sources.perf_data.features import Features, build_ids_in

MAGIC = b"PERFILE2"
MAX_UNPACKED = 4 << 30
MAX_IDS = 1 << 20
_UNPACKED_RATIO, _UNPACKED_ALLOWANCE = 200, 64 << 20
_PIPE_HEADER_SIZE = 16
_FILE_HEADER = struct.Struct("=16xQQQQQ16x32s")
_SECTION = struct.Struct("=QQ")
_DIRECTORY_FORM = 24
# zstd expands a byte to at most some 32 KiB, so a step of this size stays bounded.
_UNPACK_STEP = 1024


class Damage(Exception):
    """The message completes "the file ..."."""


@dataclass
class PerfFile:
    attrs: list[Attr] = field(default_factory=list)
    ids: dict[int, int] = field(default_factory=dict)
    sections: dict[int, memoryview] = field(default_factory=dict)
    chunks: list[Records] = field(default_factory=list)
    truncated: bool = False

    def add_event(self, attr: memoryview, ids: memoryview) -> None:
        if len(self.attrs) >= MAX_EVENTS or len(self.ids) + len(ids) // 8 > MAX_IDS:
            raise Damage(f"has more than {MAX_EVENTS:,} events or {MAX_IDS:,} event ids")
        if len(attr) < MIN_ATTR:
            raise Damage("is damaged: an event's description is cut short")
        self.ids |= dict.fromkeys(np.frombuffer(ids, "u8", len(ids) // 8).tolist(), len(self.attrs))
        self.attrs.append(Attr.unpack(bytes(attr)))

    def records_of(self, kind: int) -> list[memoryview]:
        return [record for chunk in self.chunks for _, record in chunk.of_type(kind)]

    def features(self) -> Features:
        found = Features(self.sections)
        for entry in self.records_of(RecordType.BUILD_ID):
            found.build_ids |= build_ids_in(entry)
        return found


def _section(data: memoryview, at: int) -> memoryview:
    offset, size = _SECTION.unpack_from(data, at)
    return data[offset : offset + size]


def _read_file_form(data: memoryview, found: PerfFile) -> memoryview:
    each, attrs_at, attrs_size, start, size, bitmap = _FILE_HEADER.unpack_from(data)
    if each < MIN_ATTR + _SECTION.size or attrs_at + attrs_size > len(data):
        raise Damage("is truncated or damaged: its list of events is not whole")
    for at in range(attrs_at, attrs_at + attrs_size - each + 1, each):
        ids_at = at + each - _SECTION.size
        found.add_event(data[at:ids_at], _section(data, ids_at))
    bits = int.from_bytes(bitmap, "little")
    if bits >> _DIRECTORY_FORM & 1:
        raise Damage("is part of a directory from `perf record --threads`; record without that")
    # perf writes the size last, so it is 0 if perf was killed.
    found.truncated = not size or start + size > len(data)
    features = [bit for bit in range(256) if bits >> bit & 1] * (not found.truncated)
    for number, feature in enumerate(features):
        at = start + size + number * _SECTION.size
        if at + _SECTION.size > len(data) or sum(_SECTION.unpack_from(data, at)) > len(data):
            found.truncated = True
            break
        found.sections[feature] = _section(data, at)
    return data[start : start + size if size else None]


def _read_pipe_form(data: memoryview, found: PerfFile) -> memoryview:
    records = Format([]).parse(data := data[_PIPE_HEADER_SIZE:])
    for _, record in records.of_type(RecordType.ATTR):
        size = int.from_bytes(record[12:16], "little") or MIN_ATTR
        found.add_event(record[8 : 8 + size], record[8 + size :])
    for _, record in records.of_type(RecordType.FEATURE):
        found.sections[int.from_bytes(record[8:16], "little")] = record[16:]
    return data


def _unpacked(records: Records, found: PerfFile) -> bytearray:
    """The compressed records are one zstd stream, and a record may straddle two of them."""
    limit = min(_UNPACKED_RATIO * records.length + _UNPACKED_ALLOWANCE, MAX_UNPACKED)
    stream, unpacked = (
        zstandard.ZstdDecompressor().decompressobj(read_across_frames=True),
        bytearray(),
    )
    for _, record in records.of_type(RecordType.COMPRESSED, RecordType.COMPRESSED2):
        packed = record[8:]
        if record[0] == RecordType.COMPRESSED2:
            packed = record[16 : 16 + int.from_bytes(record[8:16], "little")]
        for start in range(0, len(packed), _UNPACK_STEP):
            try:
                unpacked += stream.decompress(packed[start : start + _UNPACK_STEP])
            except zstandard.ZstdError:
                found.truncated = True
                return unpacked
            if len(unpacked) > limit:
                raise Damage(
                    f"unpacks to more than the limit: {_UNPACKED_RATIO} times its size plus "
                    f"{_UNPACKED_ALLOWANCE >> 20} MiB, and {MAX_UNPACKED >> 30} GiB at most"
                )
    return unpacked


def read_structure(data: memoryview) -> PerfFile:
    found = PerfFile()
    try:
        is_pipe = struct.unpack_from("=Q", data, len(MAGIC))[0] == _PIPE_HEADER_SIZE
        body = (_read_pipe_form if is_pipe else _read_file_form)(data, found)
    except struct.error:
        raise Damage("is truncated: its header is not whole") from None
    if not found.attrs:
        raise Damage("is truncated or damaged: it describes no event")
    layout = Format(found.attrs, found.ids)
    found.chunks.append(layout.parse(body))
    if unpacked := _unpacked(found.chunks[0], found):
        found.chunks.append(layout.parse(memoryview(unpacked)))
    found.truncated |= any(chunk.length < len(chunk.buffer) for chunk in found.chunks)
    return found

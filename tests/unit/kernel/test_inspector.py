"""The inspector's records, as C writes them and as Python reads them."""

import os
import struct

import pytest

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.perf.attr import Attr, Sample
from hwcount.kernel.perf.inspector import CODE_GRANULE_BYTES, block_records, split_record
from hwcount.kernel.perf.records import Format, RecordType

FORMAT = Format([Attr(0, 0, sample_type=Sample.IP | Sample.TID)])
SAMPLE_RECORD = 9


@pytest.fixture(scope="module")
def ip():
    return int(ffi.cast("uintptr_t", ffi.addressof(lib, "hwc_known_loop")))


@pytest.fixture(scope="module")
def copies(ip):
    """Gives the records that one made-up sample of this process leads to."""
    sample = struct.pack("=IHHQII", SAMPLE_RECORD, 0, 24, ip, os.getpid(), os.getpid())
    out, size = ffi.new("const char **"), ffi.new("size_t *")
    with ffi.gc(lib.hwc_inspector_create(FORMAT.handle, True), lib.hwc_inspector_destroy) as own:
        assert lib.hwc_inspect(own, sample, len(sample), out, size) == 0
        if lib.hwc_inspector_denied(own):
            pytest.skip("process_vm_readv is denied here")
        return FORMAT.parse(ffi.unpack(out[0], size[0]))


def test_the_code_round_a_sample_is_copied(copies, ip):
    ((_, record),) = copies.of_type(RecordType.CODE)
    fields, code = split_record(RecordType.CODE, bytes(record))
    assert fields["pid"] == os.getpid()
    assert fields["address"] == ip - ip % CODE_GRANULE_BYTES - CODE_GRANULE_BYTES
    assert code == ffi.unpack(ffi.cast("char *", fields["address"]), 3 * CODE_GRANULE_BYTES)


def test_each_line_of_the_maps_is_copied(copies):
    records = [bytes(record) for _, record in copies.of_type(RecordType.MAPS_LINE)]
    lines = [split_record(RecordType.MAPS_LINE, record)[1] for record in records]
    assert all(line.endswith(b"\0") and len(line) % 8 == 0 for line in lines)
    assert any(line.rstrip(b"\0").endswith(b"[stack]") for line in lines)


def test_a_record_that_is_too_short_is_refused():
    with pytest.raises(ValueError, match="too short"):
        split_record(RecordType.ORIGIN, bytes(32))


def test_heap_blocks_are_read_as_one_array(copies):
    header = {"type": RecordType.BLOCK, "record_size": ffi.sizeof("struct hwc_block_record")}
    block = ffi.new(
        "struct hwc_block_record *",
        {"header": header | {"pid": 1, "origin": 2, "time": 3}, "address": 4, "size": 5},
    )
    blocks = block_records(FORMAT.parse(bytes(copies.buffer) + bytes(ffi.buffer(block))))
    assert blocks[["pid", "origin", "time", "address", "size"]].tolist() == [(1, 2, 3, 4, 5)]
    assert len(block_records(copies)) == 0

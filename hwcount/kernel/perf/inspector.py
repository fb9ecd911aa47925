"""The records in which the inspector gives its copies. See csrc/native/inspector.h."""

import numpy as np
from numpy.typing import NDArray

from hwcount.kernel._native import lib
from hwcount.kernel.dtypes import struct_dtype
from hwcount.kernel.perf.records import Records, RecordType

CODE_GRANULE_BYTES: int = lib.HWC_CODE_GRANULE_BYTES
BLOCK_RECORD = struct_dtype("struct hwc_block_record")
# These end in an array, which the stream has only as far as it is filled.
_CUT_SHORT: dict[int, np.dtype[np.void]] = {
    RecordType.CODE: struct_dtype("struct hwc_code_record"),
    RecordType.ORIGIN: struct_dtype("struct hwc_origin_record"),
    RecordType.MAPS_LINE: struct_dtype("struct hwc_maps_line_record"),
    RecordType.THREAD_NAME: struct_dtype("struct hwc_thread_name_record"),
    RecordType.BLOCKED: struct_dtype("struct hwc_blocked_record"),
}


def split_record(record_type: int, record: bytes) -> tuple[dict[str, int], bytes]:
    """Returns the numbers in a record that ends in an array by name, and the bytes at its end.

    Raises ValueError if the record is too short.
    """
    layout = _CUT_SHORT[record_type]
    assert layout.names and layout.fields
    *names, array = layout.names
    array_offset = layout.fields[array][1]
    if len(record) < array_offset:
        raise ValueError("the record is too short")
    *numbers, _ = np.frombuffer(record.ljust(layout.itemsize, b"\0"), layout, 1).item()
    return dict(zip(names, numbers, strict=True)), record[array_offset:]


def block_records(records: Records) -> NDArray[np.void]:
    """Returns all the BLOCK records, which can be as many as the samples, as one array."""
    others = records.others
    words = np.frombuffer(records.buffer, np.uint64, records.length // 8)
    first_words = others["offset"][others["type"] == RecordType.BLOCK] // 8
    rows = words[first_words[:, None] + np.arange(BLOCK_RECORD.itemsize // 8)]
    blocks: NDArray[np.void] = rows.view(BLOCK_RECORD)[:, 0]
    return blocks

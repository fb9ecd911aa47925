"""NumPy dtypes that are derived from the C headers."""

import numpy as np
import pytest
from support import python

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.dtypes import struct_dtype
from hwcount.kernel.shared.region_visits import visits_dtype


def as_row(struct, dtype):
    (row,) = np.frombuffer(ffi.buffer(struct), dtype)
    return row


def test_numbers_keep_their_width_and_sign():
    expected = [("time", "i8"), ("offset", "i8"), ("type", "u4"), ("misc", "u2"), ("size", "u2")]
    assert struct_dtype("struct hwc_other") == np.dtype(expected)


def test_numpy_reads_what_c_wrote_past_pointers_and_padding():
    site = ffi.new("struct site *", {"ip": 2**64 - 1, "thread": -3, "misses": [5, 7]})
    row = as_row(site, struct_dtype("struct site"))
    assert (row["ip"], row["thread"], row["misses"].tolist()) == (2**64 - 1, -3, [5, 7])
    assert not {"next", "latest"} & set(row.dtype.names)
    assert struct_dtype("struct miss").itemsize == ffi.sizeof("struct miss") == 96


def test_the_compilers_alignment_is_followed():
    assert struct_dtype("struct arena").fields["chunks"][1] == 128
    assert struct_dtype("struct chunk").itemsize == 64
    assert ffi.sizeof("struct thread_page") % 64 == 0


def test_the_items_of_an_array_can_be_named():
    miss = ffi.new("struct miss *", {"misses": [5, 7]})
    row = as_row(miss, struct_dtype("struct miss", {"misses": ("false", "true")}))
    assert (row["false"], row["true"]) == (5, 7)
    assert "misses" not in row.dtype.names
    with pytest.raises(ValueError, match="longer"):
        struct_dtype("struct miss", {"misses": ("false",)})


def test_a_nested_struct_is_flattened_and_its_bytes_keep_their_zeros():
    snapshot = {"pc": 3, "sp": 4, "fp": 5, "alignment": 6, "size": 7, "stack": b"a\0b"}
    stack = ffi.new("struct allocation_stack *", {"process": 1, "origin": 2, "snapshot": snapshot})
    row = as_row(stack, struct_dtype("struct allocation_stack"))
    assert row.item() == (1, 2, 3, 4, 5, 6, 7, b"a\0b".ljust(lib.HEAP_SNAPSHOT_BYTES, b"\0"))


def test_an_array_of_char_is_text():
    line = ffi.new("struct map_line *", {"text": b"1000-2000"})
    assert as_row(line, struct_dtype("struct map_line"))["text"] == b"1000-2000"


def test_a_flexible_array_fills_its_block():
    dtype = visits_dtype(512)
    assert (dtype.itemsize, dtype["times"].shape) == (512, (31, 2))


def test_counting_loads_no_numpy():
    code = """
        import sys
        with hwcount.count("TASK_CLOCK"):
            hwcount.stat(["true"], events="TASK_CLOCK")
        print(json.dumps("numpy" in sys.modules))
    """
    assert python(code) is False

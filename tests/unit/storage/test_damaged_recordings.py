"""A damaged recording is refused with its cause, and odd types in one do no harm."""

import struct
import tracemalloc
import zipfile
from dataclasses import replace

import pytest
from damaged_program import no_hang  # noqa: F401
from synthetic import analysed, own_slot, recording

import hwcount
from hwcount.data.access_paths import AccessPath
from hwcount.data.types import Layout, Member


@pytest.mark.parametrize("width", [1, 2])
def test_types_nested_without_end(width):
    made, layouts = recording(own_slot, samples=200), [Layout("char[64]", 64)]
    layouts += [Layout("union u", 64, [Member("m", 0, n)] * width) for n in range(3000)]
    objects = [replace(made.catalogue.objects[0], access_path=AccessPath("data", 3000))]
    made = replace(made, catalogue=replace(made.catalogue, layouts=layouts, objects=objects))
    assert analysed(made).findings[0].accesses[0].field.startswith("data")


def test_variable_whose_type_has_no_size():
    made, layouts = recording(own_slot, samples=200), [Layout("real(:)", 0, language="fortran")]
    objects = [replace(made.catalogue.objects[0], access_path=AccessPath("data", 0))]
    made = replace(made, catalogue=replace(made.catalogue, layouts=layouts, objects=objects))
    assert {a.field for a in analysed(made).findings[0].accesses} == {"data+0x0", "data+0x8"}


@pytest.fixture
def rewritten(tmp_path):
    """A recording that is a sound zip, with one member changed or left out."""
    analysed(recording(own_slot, samples=200)).save(path := tmp_path / "run.hwc")

    def rewrite(name, change, method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(path) as archive:
            members = {member: archive.read(member) for member in archive.namelist()}
        members[name] = change(members[name])
        with zipfile.ZipFile(path, "w", method) as archive:
            for member, content in members.items():
                if content is not None:
                    archive.writestr(member, content)
        return path

    return rewrite


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"seconds": 0.2', b'"seconds": NaN', "NaN is out of range"),
        (b'"seconds": 0.2', b'"seconds": 1e999', "1e999 is out of range"),
        (b'"period": 1', b'"period": 1' + b"0" * 20, "run details"),
        (b'"nodes": [0', b'"nodes": [4294967296', "run details"),
        (b'"ip": 4096', b'"ip": -1', "code names"),
        (b'"w.c", 1,', b'"w.c", 4294967296,', "code names"),
        (b'"layouts": []', b'"layouts": [{"name": "t", "size": -8}]', "types"),
        (b'"layouts": []', b'"layouts": [{"name": "t", "size": 8, "element": 0}]', "types"),
        (b'"notes": []', b'"notes": ' + b"[" * 10_000, "damaged"),
    ],
    ids=lambda value: value[:24],
)
def test_odd_catalogue(rewritten, old, new, cause):
    with pytest.raises(hwcount.RecordingError, match=cause):
        hwcount.load(rewritten("catalogue.json", lambda text: text.replace(old, new)))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("catalogue.json", lambda _: None), "has no catalogue.json"),
        (("blocks/size", lambda _: None), "columns of its blocks"),
        (("samples/time", lambda column: b"\x7f" * len(column)), "samples"),
        (("samples/cpu", lambda column: b"\x80" * len(column)), "samples"),
        (("samples/time", bytes, zipfile.ZIP_BZIP2), "neither stored nor deflated"),
    ],
)
def test_odd_member(rewritten, arguments, cause):
    with pytest.raises(hwcount.RecordingError, match=cause):
        hwcount.load(rewritten(*arguments))


@pytest.mark.parametrize("stated", [8, 32 << 20])
def test_oversized_column_is_not_unpacked(rewritten, stated):
    zeros = bytes(32 << 20)
    path = rewritten("blocks/size", lambda _: zeros)
    true, told = struct.pack("<I", len(zeros)), struct.pack("<I", stated)
    path.write_bytes(path.read_bytes().replace(true + b"\x0b\0", told + b"\x0b\0"))
    tracemalloc.start()
    try:
        with pytest.raises(hwcount.RecordingError, match="blocks"):
            hwcount.load(path)
        assert tracemalloc.get_traced_memory()[1] < len(zeros) / 4
    finally:
        tracemalloc.stop()

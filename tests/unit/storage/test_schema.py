"""The schema of the .hwc file, against the types that it stores and the files of version 1."""

import dataclasses
import json
import zipfile

import msgspec
import pytest
from support import TESTS

import hwcount
from hwcount.counting.tally import Tally
from hwcount.data import objects, tables
from hwcount.data.recording import Catalogue
from hwcount.storage import container, schema, table_schema

FILES = sorted((TESTS / "recordings/1").glob("*.hwc"))


def attributes(kind, path=""):
    """The dotted name of every attribute, however deep."""
    if isinstance(kind, msgspec.inspect.StructType | msgspec.inspect.DataclassType):
        for field in kind.fields:
            yield f"{path}.{field.name}"
            yield from attributes(field.type, f"{path}.{field.name}")
    for inner in getattr(kind, "types", ()):
        yield from attributes(inner, path)
    for inner in ("item_type", "value_type"):
        if hasattr(kind, inner):
            yield from attributes(getattr(kind, inner), path)


@pytest.mark.parametrize(
    ("own", "stored", "only_read"),
    [(Catalogue, schema.StoredCatalogue, {".run.knows"}), (Tally, schema.StoredCounts, set())],
)
def test_the_schema_has_every_attribute(own, stored, only_read):
    in_code, in_schema = (set(attributes(msgspec.inspect.type_info(t))) for t in (own, stored))
    assert in_code == in_schema - only_read


@pytest.mark.parametrize(
    ("own", "stored"),
    [
        (tables.Samples, table_schema.SAMPLES),
        (tables.PlacedLoads, table_schema.PLACED_LOADS),
        (objects.Blocks, table_schema.BLOCKS),
        (tables.RunIntervals, table_schema.RUN_INTERVALS),
        (tables.RegionIntervals, table_schema.REGION_INTERVALS),
        (tables.HardwareInfo, table_schema.HARDWARE),
        (tables.MissRows, table_schema.MISS_ROWS),
        (tables.InstructionTotals, table_schema.INSTRUCTION_TOTALS),
    ],
)
def test_the_schema_has_every_column(own, stored):
    assert {field.name for field in dataclasses.fields(own)} == stored.columns.keys()


def contains(new, old):
    if isinstance(old, dict):
        return all(key in new and contains(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(contains, new, old))
    return new == old


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_saving_again_keeps_every_key_and_column(path, tmp_path):
    hwcount.load(path).save(tmp_path / "again.hwc")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "again.hwc") as new:
        for name in old.namelist():
            if name.endswith(".json"):
                assert contains(json.loads(new.read(name)), json.loads(old.read(name)))
            else:
                assert new.read(name) == old.read(name)


def test_a_column_added_to_the_schema_gets_its_default(monkeypatch):
    added = table_schema.StoredColumn("added_later", "<i4", default=7)
    monkeypatch.setitem(table_schema.SAMPLES.columns, "cpu", added)
    assert set(hwcount.load(TESTS / "recordings/1/timer.hwc").samples.cpu) == {7}


def test_a_later_version_of_the_format_still_opens_this_one(monkeypatch):
    expected = hwcount.load(TESTS / "recordings/1/timer.hwc").to_dict()
    monkeypatch.setattr(container, "VERSION", container.VERSION + 1)
    assert hwcount.load(TESTS / "recordings/1/timer.hwc").to_dict() == expected


def test_members_and_keys_of_a_later_release_are_passed_by(tmp_path):
    source, path = TESTS / "recordings/1/timer.hwc", tmp_path / "later.hwc"
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'{"run": {', b'{"run": {"later": 1, '))
        new.writestr("samples/later", b"abc")
    assert hwcount.load(path).to_dict() == hwcount.load(source).to_dict()

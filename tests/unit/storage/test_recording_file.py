"""The recording file: saving is atomic, and reading is wary."""

import random
import zipfile

import pytest
from synthetic import analysed, own_slot, recording

import hwcount
from hwcount.storage import container


@pytest.fixture
def saved(tmp_path):
    analysed(recording(own_slot, samples=200)).save(tmp_path / "run.hwc")
    return tmp_path / "run.hwc"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def test_every_truncation_is_refused(saved):
    whole = saved.read_bytes()
    for length in range(0, len(whole), 37):
        saved.write_bytes(whole[:length])
        with pytest.raises(hwcount.RecordingError, match=r"truncated|empty|not an hwcount"):
            hwcount.load(saved)


def test_flipped_bytes_are_refused_or_harmless(saved):
    whole, expected, generator = saved.read_bytes(), hwcount.load(saved).to_dict(), random.Random(3)
    refused = 0
    for _ in range(400):
        damaged = bytearray(whole)
        damaged[generator.randrange(len(whole))] ^= 1 << generator.randrange(8)
        saved.write_bytes(damaged)
        try:
            assert hwcount.load(saved).to_dict() == expected
        except hwcount.RecordingError:
            refused += 1
    assert refused > 200


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("hwcount-format", lambda _: b"2\n", "format version 2"),
        ("catalogue.json", lambda _: b"[]", "damaged"),
        ("catalogue.json", lambda text: text.replace(b'"lost": 0', b'"lost": "0"'), "lost"),
        ("samples/thread", lambda column: b"\xff" * len(column), "samples"),
        ("samples/cpu", lambda column: column[4:], "columns"),
        ("accesses/block", lambda column: b"\x01" * len(column), "accesses"),
    ],
)
def test_inconsistent_contents_are_refused(saved, name, change, cause):
    rewrite(saved, name, change)
    with pytest.raises(hwcount.RecordingError, match=cause):
        hwcount.load(saved)


def test_size_limit(saved, monkeypatch):
    monkeypatch.setattr(container, "MAX_RECORDING_BYTES", 1000)
    with pytest.raises(hwcount.RecordingError, match="too large"):
        hwcount.load(saved)


def test_failed_save_leaves_the_old_file(saved, monkeypatch):
    before, profile = saved.read_bytes(), hwcount.load(saved)

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(hwcount.OutputError, match="No space left"):
        profile.save(saved)
    assert (list(saved.parent.iterdir()), saved.read_bytes()) == ([saved], before)

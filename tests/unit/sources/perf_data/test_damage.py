"""perf.data files that are truncated, damaged or far too large."""

import json
import random
import struct
from dataclasses import replace

import perf_files as made
import pytest
from support import shared_data, slow_unless

import hwcount
from hwcount.kernel.perf.attr import Flag, Sample
from hwcount.sources.perf_data.features import Features

DATA = 0x7000_0000


@pytest.mark.parametrize("form", [made.pipe_form, made.file_form])
def test_a_truncated_file_gives_what_is_whole(load, form):
    content = form(made.contention(2000, DATA, 8).tobytes())
    profile = load(content[: len(content) // 2 + 3])
    assert profile.total == pytest.approx(1000, abs=5)
    assert any("truncated" in note for note in profile.notes)
    with pytest.raises(hwcount.RecordingError, match="truncated"):
        load(content[:40])


@pytest.mark.parametrize(("load_source", "hitm"), [(0x629800842, 1000), (0x629080842, None)])
def test_a_truncated_ibs_file_is_not_taken_for_pebs(load, load_source, hitm):
    attr = replace(made.ATTR, type=11, config=0, flags=Flag.SAMPLE_ID_ALL)
    records = made.contention(1000, DATA, 8, sources=(load_source,)).tobytes()
    content = made.file_form(records, attr)
    document = load(content[: content.index(records) + len(records)]).to_dict()
    assert (document["source"], document["memory"]["hitm_local"]) == ("ibs", hitm)


def test_decompression_has_a_limit(load):
    with pytest.raises(hwcount.RecordingError, match="more than the limit"):
        load(made.pipe_form(made.compressed(bytes(200 << 20))))


def test_nodes_that_list_too_many_cpus_say_nothing():
    node = struct.pack("=IQQI8s", 0, 0, 0, 8, b"0-65535")
    assert Features({14: memoryview(struct.pack("=I", 1000) + node * 1000)}).nodes == []


def test_huge_counts_allocate_nothing(load):
    attr = replace(made.ATTR, sample_type=Sample.IP | 1 << 5)  # with a call chain
    with pytest.raises(hwcount.RecordingError, match="has 0 samples"):
        load(made.pipe_form(made.record(9, struct.pack("=QQ", 1, 1 << 61)), attr))
    content = bytearray(made.file_form(b""))
    content[32:40] = struct.pack("=Q", 1 << 62)  # the size of the list of events
    with pytest.raises(hwcount.RecordingError, match="list of events"):
        load(bytes(content))


def damage(whole, generator):
    """Returns the file with a few bytes overwritten. Half of them are in its header."""
    damaged = bytearray(whole)
    for _ in range(generator.choice((1, 4, 30))):
        at = generator.randrange(8, generator.choice((400, len(whole))))
        width = min(generator.choice((1, 1, 8)), len(whole) - at)
        damaged[at : at + width] = generator.choice((generator.randbytes(width), b"\xff" * width))
    return bytes(damaged)


@pytest.mark.parametrize("rounds", [25, slow_unless(False, 150)])
@pytest.mark.parametrize(
    "name",
    [
        "memory/mem-ivybridge-old-encoding",
        "ordinary/zstd-pipe",
        "spe/SYNTHETIC-n1-all-sources",
        None,
    ],
)
def test_damage_gives_a_report_or_a_clear_error(load, name, rounds):
    text = made.mapping(0x401000, 4096, 0, "/bin/sh") + made.contention(300, DATA, 8).tobytes()
    whole = shared_data(f"perf-data/{name}.data").read_bytes() if name else made.file_form(text)
    generator, outcomes = random.Random(5), set()
    for _ in range(rounds):
        try:
            profile = load(damage(whole, generator))
            assert json.dumps(profile.to_dict()) and str(profile)
            outcomes.add(profile.verdict)
        except hwcount.RecordingError as error:
            outcomes.add(str(error)[-20:])
    assert len(outcomes) > 1

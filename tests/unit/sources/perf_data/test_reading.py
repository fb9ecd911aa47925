"""perf.data files: real ones against perf's own output, and made-up ones for the rest."""

import lzma
import re
from dataclasses import replace

import numpy as np
import perf_files as made
import pytest
from support import shared_data

import hwcount
from hwcount.data.data_source import LEVELS, DataSources
from hwcount.kernel.perf.attr import Flag
from hwcount.sources.perf_data.structure import read_structure

MEMORY = [
    "c2c-coffeelake-false-sharing",
    "c2c-coffeelake-fixed",
    "c2c-tigerlake-buildid-mmap",
    "mem-ivybridge-old-encoding",
    "mem-skylakex-weight-struct",
]
# Files without data addresses, and how many samples each has, where that is known.
ORDINARY = {
    "hybrid": 7,
    "group": 13,
    "lost-samples": 191,
    "branch-stack": 13,
    "ctx-switch": 2,
    "auxtrace-intel-pt": 15,
    "pipe-group": 21,
    "pipe-6.12": 9,
    "pipe-throttled": 228,
    "zstd": 8,
    "zstd-pipe": 8,
    "zstd-compressed2": None,
}
DATA = 0x7000_0000


def real(name):
    return hwcount.load(shared_data(f"perf-data/memory/{name}.data"))


@pytest.mark.parametrize("name", MEMORY)
def test_totals_and_addresses_are_perfs(name, tmp_path):
    profile = real(name)
    document = profile.to_dict()
    text = shared_data(f"perf-data/expected/{name}.c2c.txt").read_text()
    labels = (
        "Total records",
        "Load Operations",
        "Store Operations",
        "Load Local HITM",
        "Load Remote HITM",
    )
    ours = [document["memory"][key] for key in ("loads", "stores", "hitm_local", "hitm_remote")]
    assert [document["total"], *ours] == [
        int(re.search(rf"^  {label} +: +(\d+)", text, re.M)[1]) for label in labels
    ]
    with lzma.open(shared_data(f"perf-data/expected/{name}.script.txt.xz"), "rt") as script:
        theirs = [int(found, 16) for found in re.findall(r"(\w+) +\w+ \|OP ", script.read())]
    assert sorted(profile.samples.address.fillna(0)) == sorted(theirs)
    profile.save(tmp_path / "run.hwc")
    assert hwcount.load(tmp_path / "run.hwc").to_dict() == document


def test_counters_are_false_sharing_and_the_lock_is_true():
    profile = real("c2c-coffeelake-false-sharing")
    kinds = {}  # by offset in the line
    for finding in profile.findings:
        for access in finding.accesses:
            kinds.setdefault(access.address - 0x643765F2A280, set()).add(access.kind)
    assert profile.verdict == "false_sharing"
    assert [kinds[offset] for offset in (0, 8, 0x10, 0x18)] == [{"false"}] * 4
    assert [kinds[offset] for offset in (0x28, 0x30, 0x38, 0x3C)] == [{"true"}] * 4
    assert "Read-mostly" not in profile.findings[0].advice
    assert (profile.samples.hitm == "local").sum() == profile.instructions.hitm.sum() == 299
    assert set(profile.samples.node) == {0}


def test_the_fixed_program_is_clean():
    assert real("c2c-coffeelake-fixed").verdict == "clean"


@pytest.mark.parametrize("name", ORDINARY)
def test_a_file_without_addresses_says_how_to_get_them(name):
    path = shared_data(f"perf-data/ordinary/{name}.data")
    count = ORDINARY[name] or r"[1-9]\d*"
    with pytest.raises(hwcount.RecordingError, match=rf"has {count} samples,.*perf c2c record"):
        hwcount.load(path)
    assert not any(
        chunk.malformed for chunk in read_structure(memoryview(path.read_bytes())).chunks
    )


@pytest.mark.parametrize(
    ("word", "hitm", "peer", "level"),
    [
        (0x10668800842, 1, 0, "L3"),  # Intel, another core of the socket
        (0x68800842, 1, 0, "L3"),  # the same from an old kernel
        (0x12668808042, 2, 0, "L3"),  # Haswell, another socket
        (0x13668800042, 2, 0, "cache"),  # Skylake-SP
        (0x13A68800042, 2, 0, "RAM"),  # Sierra Forest
        (0x10668800882, 1, 0, None),  # Lion Cove, which perf counts as nothing
        (0x81629808842, 1, 0, "cache"),  # Zen 2, which perf counts twice
        (0x629800842, 1, 0, "L3"),  # Zen 4, its own CCX
        (0x83649808042, 1, 0, "cache"),  # another CCX of the node
        (0x103629810042, 2, 0, "cache"),  # another node
        (0x8488000442, 0, 1, "L2"),  # SPE
        (0x8688000842, 0, 1, "L3"),
        (0xB688008002, 0, 2, "cache"),
        (0xBE88000022, 0, 2, None),
        (0x1E05080021, 0, 0, None),  # nothing known
        (0x10668800844, 0, 0, "L3"),  # a store, described through the table for loads
        (0x10668800842 | 1 << 46, 1, 0, "L3"),  # bits of later kernels
    ],
)
def test_data_sources(word, hitm, peer, level):
    found = DataSources(np.array([word], np.uint64))
    assert (found.hitm[0], found.peer[0], LEVELS[found.levels[0]]) == (hitm, peer, level)


@pytest.mark.parametrize("attr_size", [64, 96, 136, 200])
@pytest.mark.parametrize("pack", [bytes, made.compressed])
@pytest.mark.parametrize("form", [made.pipe_form, made.file_form])
def test_forms(load, form, pack, attr_size):
    profile = load(form(pack(made.contention(2000, DATA, 8).tobytes()), attr_size=attr_size))
    assert (profile.total, profile.verdict) == (2000, "false_sharing")
    assert {a.size for a in profile.findings[0].accesses} == {None}


@pytest.mark.parametrize(
    ("stride", "sources", "verdict"),
    [
        (0, (made.HITM_LOAD, made.MISSED_STORE), "true_sharing"),
        (64, (made.L1_LOAD, made.STORE), "clean"),
        (8, (made.MISSED_STORE,), "false_sharing"),
        (8, (made.HITM_LOAD,), "false_sharing"),
        (8, (made.L1_LOAD,), "inconclusive"),
    ],
)
def test_verdicts(load, stride, sources, verdict):
    samples = made.contention(2000, DATA, stride, sources=sources)
    assert load(made.file_form(samples.tobytes())).verdict == verdict


def test_e_core_stores_that_the_kernel_calls_loads(load):
    samples = made.contention(2000, DATA, 8, sources=(made.L1_LOAD,))
    document = load(made.file_form(samples.tobytes(), replace(made.ATTR, config=0x6D0))).to_dict()
    assert (document["memory"]["loads"], document["memory"]["stores"]) == (0, 2000)
    assert document["verdict"] == "false_sharing"


def test_zen3_is_judged_without_hitm(load):
    samples = made.contention(2000, DATA, 8, sources=(made.L1_LOAD, made.STORE))
    document = load(made.pipe_form(samples.tobytes(), cpu="AuthenticAMD,25,1,1")).to_dict()
    assert (document["source"], document["verdict"]) == ("ibs", "false_sharing")
    assert document["memory"]["hitm_local"] is document["instructions"][0]["hitm"] is None


def test_without_a_period_the_share_is_of_the_latency(load):
    shared = made.contention(2000, DATA, 8, sources=(made.HITM_LOAD, made.STORE))
    alone = made.contention(2000, 2 * DATA, 4096, sources=(made.L1_LOAD, made.STORE))
    shared["latency"], alone["time"] = 300, alone["time"] + 1
    by_frequency = replace(made.ATTR, flags=made.ATTR.flags | Flag.FREQUENCY)
    profile = load(made.file_form(shared.tobytes() + alone.tobytes(), by_frequency))
    assert profile.findings[0].share == pytest.approx(0.75, abs=0.02)
    assert profile.to_dict()["share_of"] == "sampled_latency"
    assert any("may cost next to nothing" in note for note in profile.notes)

"""perf.data files: real ones against perf's own output, and made-up ones for the rest."""

import json
import lzma
import platform
import random
import re
import shutil
import struct
from dataclasses import replace

import numpy as np
import perf_files as made
import pytest
from support import CORPUS, cli, marked_lines, run, shared_data

import hwcount
from hwcount.data.access_ops import UPDATE
from hwcount.data.data_source import LEVELS, DataSources
from hwcount.decoding import host_architecture
from hwcount.decoding.paths import Function
from hwcount.decoding.recipes import access_at
from hwcount.elf import open_image
from hwcount.kernel.perf.attr import Flag, Sample
from hwcount.sampling.samples import SampleTables
from hwcount.sources.perf_data.features import Features
from hwcount.sources.perf_data.structure import read_structure

MEMORY = [
    *("c2c-coffeelake-false-sharing", "c2c-coffeelake-fixed", "c2c-tigerlake-buildid-mmap"),
    *("mem-ivybridge-old-encoding", "mem-skylakex-weight-struct"),
]
ORDINARY = {
    **{"hybrid": 7, "group": 13, "lost-samples": 191, "branch-stack": 13, "ctx-switch": 2},
    **{"auxtrace-intel-pt": 15, "pipe-group": 21, "pipe-6.12": 9, "pipe-throttled": 228},
    **{"zstd": 8, "zstd-pipe": 8, "zstd-compressed2": None},
}
DATA = 0x7000_0000


def real(name):
    return hwcount.load(shared_data(f"perf-data/memory/{name}.data"))


@pytest.fixture
def load(tmp_path):
    def write_and_load(content, **options):
        (tmp_path / "perf.data").write_bytes(content)
        return hwcount.load(tmp_path / "perf.data", **options)

    return write_and_load


@pytest.mark.parametrize("name", MEMORY)
def test_totals_and_addresses_are_perfs(name, tmp_path):
    profile = real(name)
    document, text = (
        profile.to_dict(),
        shared_data(f"perf-data/expected/{name}.c2c.txt").read_text(),
    )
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
    profile, kinds = real("c2c-coffeelake-false-sharing"), {}
    for access in (access for finding in profile.findings for access in finding.accesses):
        kinds.setdefault(access.address - 0x643765F2A280, set()).add(access.kind)
    assert profile.verdict == "false_sharing"
    assert [kinds[offset] for offset in (0, 8, 0x10, 0x18)] == [{"false"}] * 4
    assert [kinds[offset] for offset in (0x28, 0x30, 0x38, 0x3C)] == [{"true"}] * 4
    assert "read-mostly" not in profile.findings[0].advice
    assert (profile.samples.hitm == "local").sum() == profile.instructions.hitm.sum() == 299
    assert set(profile.samples.node) == {0}


def test_the_fixed_program_is_clean():
    assert real("c2c-coffeelake-fixed").verdict == "clean"


def test_precise_samples_are_split_into_sharing_and_the_rest():
    rows = SampleTables(real("c2c-coffeelake-false-sharing")._view.recording, True, True).by(
        "instruction"
    )
    counter = rows.set_index("ip").loc[0x643765F2435C]
    assert rows.samples.sum() == 3496  # the stores only bear witness
    assert counter["false"] > 0.8 * counter.samples
    assert rows.other.sum() > 500


def test_loads_alone_are_not_split(load):
    loads = made.contention(2000, DATA, 8, sources=(made.L1_LOAD,))
    rows = SampleTables(load(made.file_form(loads.tobytes()))._view.recording, True, False).by(
        "thread"
    )
    assert rows[["false", "true", "other"]].isna().all(axis=None)


def test_loads_without_addresses_are_not_split(load):
    samples = made.contention(2000, DATA, 8)
    samples["address"][samples["source"] == made.HITM_LOAD] = 0
    rows = SampleTables(load(made.file_form(samples.tobytes()))._view.recording, True, True).by(
        "thread"
    )
    assert rows.other.isna().all()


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


@pytest.fixture
def recorded_elsewhere(compiled):
    """A recording of a corpus program's updates, and the program."""
    program = compiled("false_struct_fields.c", "-O2", "-no-pie")
    image, architecture = open_image(program), host_architecture()
    symbols = {
        w[-1]: int(w[0], 16)
        for w in map(str.split, run("nm", "--defined-only", program).stdout.splitlines())
    }
    start, end = image.function_range(symbols["worker"])
    code = image.read(start, end - start)
    listing = architecture.scan(code, start)
    loops = [target for index, target in listing.jumps.items() if target < listing.addresses[index]]
    function = Function(architecture, code, start)
    load_ip = next(ip for ip in loops if access_at(architecture, function.path(ip)) == (8, UPDATE))
    page = load_ip - load_ip % 4096
    offset = page - image.extent[0]
    text = made.mapping(
        page, 4096, offset, "/elsewhere/a.out", build_id=bytes.fromhex(image.build_id)
    )
    samples = made.contention(2000, symbols["stats"], 16, load_ip, (made.HITM_LOAD,))
    return made.file_form(text + samples.tobytes(), machine=platform.machine()), program


def test_binaries_are_found_by_build_id(load, recorded_elsewhere, compiled, tmp_path):
    content, program = recorded_elsewhere
    (folder := tmp_path / "bin/deep").mkdir(parents=True)
    shutil.copy(compiled("false_struct_fields.c", "-O0", "-no-pie"), folder / "a.out")
    wrong = load(content, binaries=folder.parent)
    assert (wrong.verdict, wrong.findings[0].accesses[0].file) == ("false_sharing", None)
    assert any("--binaries" in note for note in wrong.notes)

    shutil.copy(program, folder / "renamed")
    result = cli("report", tmp_path / "perf.data", "--binaries", folder.parent, "--json", "-")
    accesses = json.loads(result.stdout)["findings"][0]["accesses"]
    (line,) = marked_lines(CORPUS / "false_struct_fields.c", "contended")
    assert {(a["field"], a["size"], a["op"], a["line"]) for a in accesses} == {
        (f"stats[{n}].hits", 8, "update", line) for n in (0, 1)
    }


def test_an_inexact_instruction_gives_no_width_and_no_write(load, recorded_elsewhere):
    content, program = recorded_elsewhere
    exact, late = (struct.pack("=IHH", 9, misc, made.SAMPLE.itemsize) for misc in (0x4002, 2))
    samples = load(content.replace(exact, late), binaries=program.parent).samples
    assert set(samples.function) == {"worker"}
    assert (set(samples.op), samples["size"].isna().all()) == ({"read"}, True)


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


@pytest.mark.parametrize(
    "name",
    [
        "memory/mem-ivybridge-old-encoding",
        "ordinary/zstd-pipe",
        "spe/SYNTHETIC-n1-all-sources",
        None,
    ],
)
def test_damage_gives_a_report_or_a_clear_error(load, name):
    text = made.mapping(0x401000, 4096, 0, "/bin/sh") + made.contention(300, DATA, 8).tobytes()
    whole = shared_data(f"perf-data/{name}.data").read_bytes() if name else made.file_form(text)
    generator, outcomes = random.Random(5), set()
    for _ in range(150):
        damaged = bytearray(whole)
        for _ in range(generator.choice((1, 4, 30))):
            at = generator.randrange(8, generator.choice((400, len(whole))))
            width = min(generator.choice((1, 1, 8)), len(whole) - at)
            damaged[at : at + width] = generator.choice(
                (generator.randbytes(width), b"\xff" * width)
            )
        try:
            profile = load(bytes(damaged))
            outcomes.add(json.dumps(profile.to_dict()) and str(profile) and profile.verdict)
        except hwcount.RecordingError as error:
            outcomes.add(str(error)[-20:])
    assert len(outcomes) > 1

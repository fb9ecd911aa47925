"""A damaged binary costs only names. A damaged recording or table is refused with its cause."""

import json
import os
import random
import shutil
import signal
import struct
import tracemalloc
import zipfile
from dataclasses import replace

import pytest
from damaged_program import FLAGS, SOURCE, Program, damage_note
from support import cli, need, run
from synthetic import analysed, own_slot, recording

import hwcount
from hwcount.data.access_paths import AccessPath
from hwcount.data.types import Layout, Member
from hwcount.elf import open_image, sections
from hwcount.symbols.demangling import demangle

TYPE, SIZE = 4, 32  # in a section's header


@pytest.fixture(autouse=True)
def no_hang():
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("it hangs"))
    signal.alarm(30)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


@pytest.fixture
def program(compiled, tmp_path):
    return Program(compiled(SOURCE, *FLAGS), tmp_path)


def test_flipped_binary_keeps_its_verdict_and_its_recording(program, tmp_path):
    generator = random.Random(1)
    assert not damage_note(program.load().notes)
    spans = [(0, 64), (64, 56 * program.elf["e_phnum"])]
    for section in program.elf.iter_sections():
        if section.name.startswith((".debug", ".symtab", ".strtab", ".eh_frame")):
            spans += [
                (section["sh_offset"], section["sh_size"]),
                (program.header(section.name), 64),
            ]
    noted = 0
    for start, size in spans:
        places = generator.sample(range(start, start + size), 4)
        program.patch(*((place, "B", generator.randrange(256)) for place in places))
        (profile := program.load()).save(tmp_path / "run.hwc")
        assert hwcount.load(tmp_path / "run.hwc").to_dict() == profile.to_dict()
        noted += bool(damage_note(profile.notes))
    assert noted >= 5


def test_truncated_binary_keeps_its_code_and_its_identity(program):
    whole = open_image(shutil.copy(program.path, program.path.with_name("whole")))
    program.path.write_bytes(program.whole[: program.start(".debug_info")])
    cut = open_image(program.path)
    assert (cut.build_id, cut.needed) == (
        whole.build_id,
        whole.needed,
    )
    assert "truncated" in damage_note(program.load().notes)


@pytest.mark.sampling
def test_running_program_without_a_readable_section_table(program):
    program.patch((40, "<Q", 1 << 40))
    profile = hwcount.sharing(program.path)
    assert (profile.verdict, profile.status) == ("false_sharing", 0)
    assert "section table" in damage_note(profile.notes)


def test_compressed_section_that_claims_a_huge_size(compiled, tmp_path):
    program = Program(compiled(SOURCE, *FLAGS, "-gz"), tmp_path)
    program.patch((program.start(".debug_info") + 8, "<Q", 1 << 50))
    profile = program.load()
    assert ".debug_info claims an impossible size" in damage_note(profile.notes)
    assert profile.findings[0].object.name == "stats"


def test_section_of_zeros_that_claims_a_huge_size(program):
    header = program.header(".debug_aranges")
    program.patch((header + TYPE, "<I", 8), (header + SIZE, "<Q", 1 << 28))
    assert ".debug_aranges lies beyond the end" in damage_note(program.load().notes)


def test_limit_of_dwarf(program, monkeypatch):
    monkeypatch.setattr(sections, "MAX_DWARF", 100)
    assert "over the limit" in damage_note(program.load().notes)


@pytest.mark.parametrize(
    ("tag", "link", "part"),
    [
        ("DW_TAG_array_type", "DW_AT_type", "DWARF"),
        ("DW_TAG_structure_type", "DW_AT_sibling", ""),
        ("DW_TAG_variable", "DW_AT_abstract_origin", ""),
    ],
)
def test_entries_that_refer_to_themselves(program, tag, link, part):
    (unit,) = program.elf.get_dwarf_info().iter_CUs()
    entries = [die for die in unit.iter_DIEs() if die.tag == tag and link in die.attributes]
    assert entries
    start = program.start(".debug_info")
    program.patch(*((start + die.attributes[link].offset, "<I", die.offset) for die in entries))
    profile = program.load()
    assert profile.findings[0].object.name == "stats"
    assert part in damage_note(profile.notes)


def test_origins_that_refer_to_each_other(program):
    (unit,) = program.elf.get_dwarf_info().iter_CUs()
    ring = [die for die in unit.iter_DIEs() if die.tag == "DW_TAG_inlined_subroutine"]
    start, link = program.start(".debug_info"), "DW_AT_abstract_origin"
    pairs = zip(ring, ring[1:] + ring[:1], strict=True)
    program.patch(*((start + a.attributes[link].offset, "<I", b.offset) for a, b in pairs))
    report = cli("report", program.data, "--binaries", program.path.parent, "--json", "-")
    assert "DWARF" in damage_note(json.loads(report.stdout)["notes"])


@pytest.mark.parametrize("spoil", [os.mkfifo, os.mkdir, lambda path: path.write_bytes(b"\x7fELF")])
def test_debug_link_to_something_else(program, spoil):
    debug = program.path.with_name("a.debug")
    run(need("objcopy"), "--only-keep-debug", program.path, debug)
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={debug}", program.path)
    assert not damage_note(program.load().notes)
    debug.unlink()
    spoil(debug)
    assert f"{debug} is damaged" in damage_note(program.load().notes)


def test_supplementary_link_to_a_fifo(program, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (link := tmp_path / "link").write_bytes(b"fifo\0" + bytes(20))
    run(need("objcopy"), f"--add-section=.gnu_debugaltlink={link}", program.path)
    assert "DWARF" in damage_note(program.load().notes)


def test_symbol_nested_too_deeply_stays_mangled():
    symbol = "_Z1f" + "P" * 500_000 + "i"
    assert demangle(symbol).startswith("_Z1fPP")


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


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xef\xbb\xbf\r\n", "is empty"),
        ("[native]".encode("utf-16"), "not UTF-8"),
        (("#" + "é" * 600_000).encode(), "1 MiB"),
        (b"[native]\nL2_LINES_IN.ALL = 1", "native L2_LINES_IN.*needs quotes"),
        (b'[core.mine]\nnative.FILLS = "0x1ff1"', "core mine: native FILLS.*got `str`"),
    ],
    ids=lambda value: value[:24],
)
def test_table_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(hwcount.TableError, match=cause):
        hwcount.load_events(tmp_path / "mine.toml")

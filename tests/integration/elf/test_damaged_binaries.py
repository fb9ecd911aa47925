"""A damaged binary costs only names."""

import os
import random
import shutil

import pytest
from damaged_program import (
    FLAGS,
    SOURCE,
    Program,
    damage_note,
    no_hang,  # noqa: F401
)
from support import need, run, slow_unless

import hwcount
from hwcount.elf import open_image, sections

TYPE, SIZE = 4, 32  # in a section's header


@pytest.fixture
def program(compiled, tmp_path):
    return Program(compiled(SOURCE, *FLAGS), tmp_path)


@pytest.mark.parametrize(("stride", "min_noted"), [(7, 1), slow_unless(False, 1, 5)])
def test_flipped_binary_keeps_its_verdict_and_its_recording(program, tmp_path, stride, min_noted):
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
    for start, size in spans[::stride]:
        places = generator.sample(range(start, start + size), 4)
        program.patch(*((place, "B", generator.randrange(256)) for place in places))
        profile = program.load()
        profile.save(tmp_path / "run.hwc")
        assert hwcount.load(tmp_path / "run.hwc").to_dict() == profile.to_dict()
        noted += bool(damage_note(profile.notes))
    assert noted >= min_noted


def test_truncated_binary_keeps_its_code_and_its_identity(program):
    whole = open_image(shutil.copy(program.path, program.path.with_name("whole")))
    program.path.write_bytes(program.whole[: program.start(".debug_info")])
    cut = open_image(program.path)
    assert (cut.build_id, cut.needed) == (whole.build_id, whole.needed)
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
    header = program.header(".debug_line")
    program.patch((header + TYPE, "<I", 8), (header + SIZE, "<Q", 1 << 28))
    assert ".debug_line lies beyond the end" in damage_note(program.load().notes)


def test_limit_of_dwarf(program, monkeypatch):
    monkeypatch.setattr(sections, "MAX_DWARF_BYTES", 100)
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
    assert "DWARF" in damage_note(program.load().notes)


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

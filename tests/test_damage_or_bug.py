"""Damage is the binary's and a bug is hwcount's. Neither is taken for the other."""

import logging
import os
import random
import re
import sys

import pytest
from binary_reading import addresses_in, flipped, read_names, reformed, spans_of
from damaged_program import FLAGS, SOURCE, Program, damage_note
from elftools.elf.elffile import ELFFile
from support import PROGRAMS, need, run, slow_unless

import hwcount
from hwcount.decoding.replay import Result, Value
from hwcount.elf import open_image
from hwcount.elf.faults import take_fault_notes
from hwcount.symbols.code import line_tables
from hwcount.symbols.data import base_variables as holders

FIELDS = PROGRAMS / "fields"
_OWN_RUST_SYMBOL = re.compile(r"(_ZN|_RNvCs[^_]*_)6fields")
TRIALS = int(os.environ.get("HWCOUNT_DAMAGE_TRIALS", 20))


@pytest.fixture
def program(compiled, tmp_path):
    return Program(compiled(SOURCE, *FLAGS), tmp_path)


@pytest.fixture
def as_a_user(monkeypatch):
    monkeypatch.delenv("HWCOUNT_STRICT")
    yield
    take_fault_notes()


def bug(*_, **__):
    raise KeyError("a bug")


def fault_note(notes):
    return " ".join(note for note in notes if "HWCOUNT_LOG=debug" in note)


@pytest.mark.parametrize(
    "place",
    [
        "binaries.image.size_fault",
        "binaries.image.SymbolTable.__init__",
        "binaries.image.CallFrames.__init__",
        "binaries.image.CallFrames._entry",
        "symbols.code.read_line_table",
        "symbols.code.demangle",
        "symbols.dwarf_types.TypeReader._layout",
        "symbols.variables._Dwarf._variable_at",
        "symbols.scopes.Scopes.at",
        "symbols.routing.Router._of_instruction",
        "symbols.data.used_by_several",
        "symbols.data.locate_data",
        "recording.naming.disassemble",
        "recording.naming.copy_sources",
    ],
)
def test_bug_keeps_the_run_and_is_not_blamed_on_the_binary(
    program, as_a_user, monkeypatch, caplog, tmp_path, place
):
    monkeypatch.setattr(f"hwcount.{place}", bug)
    profile = program.load()
    assert "hwcount's own fault (KeyError at" in fault_note(profile.notes)
    assert not damage_note(profile.notes)
    assert caplog.text.count("KeyError: 'a bug'") == 1
    assert bool(profile.doubts) == place.endswith("locate_data")
    profile.save(tmp_path / "run.hwc")
    assert hwcount.load(tmp_path / "run.hwc").to_dict() == profile.to_dict()


def test_fault_is_told_only_with_its_own_run(program, as_a_user, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr("hwcount.elf.image.Segment", bug)
        assert fault_note(program.load().notes)
    assert not fault_note(program.load().notes)


def test_bug_fails_a_test_in_a_subprocess_too(program):
    code = (
        "import sys, hwcount, hwcount.symbols.dwarf.types as types; types.is_plausible = None\n"
        "hwcount.load(sys.argv[1], binaries=sys.argv[2])"
    )
    result = run(sys.executable, "-c", code, program.data, program.path.parent, check=False)
    assert (result.returncode, result.stderr.splitlines()[-1][:9]) == (1, "TypeError")


def endless(image):
    image.elf.num_sections()
    endless(image)


@pytest.mark.parametrize(
    ("mistake", "error"),
    [(endless, RecursionError), (lambda image: image.elf["e_typo"], KeyError)],
)
def test_mistake_that_surfaces_inside_the_parser_is_a_bug(program, mistake, error):
    image = open_image(program.path)
    with pytest.raises(error), image.damage.noting("DWARF"):
        mistake(image)


def test_broken_converter_is_a_bug(program, as_a_user, monkeypatch):
    monkeypatch.setattr(line_tables, "_CONVERTER", "import absent")
    notes = program.load().notes
    assert fault_note(notes) and not damage_note(notes)


def test_converter_that_cannot_start_is_neither(program, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/absent/python")
    assert "could not start a process" in damage_note(program.load().notes)


def test_command_line_logs_the_cause_of_damage(program):
    program.patch((program.start(".debug_abbrev"), "<Q", 0))
    command = ("-m", "hwcount", "report", program.data, "--binaries", program.path.parent)
    result = run(sys.executable, *command, env=os.environ | {"HWCOUNT_LOG": "debug"})
    assert f"The DWARF of {program.path} cannot be read.\nTraceback" in result.stderr


def test_variable_without_a_type_is_no_damage(compiled, tmp_path):
    profile = Program(compiled(SOURCE, *FLAGS, "-g1"), tmp_path).load()
    assert (profile.findings[0].object.name, damage_note(profile.notes)) == ("stats", "")


def test_owner_of_void_is_no_damage(compiled, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "hwcount")
    (source := tmp_path / "void.cpp").write_text(
        "template <class T> struct shared_ptr { T *held; };\n"
        "struct Job { shared_ptr<void> context; long total; };\n"
        "long total(Job *job) { return job->total + *(long *)job->context.held; }\n"
        "int main() {}\n"
    )
    built = compiled(source, "-O1")
    assert read_names(built, *addresses_in(built)) == ({"job"}, set())
    assert not caplog.records


def test_address_at_the_end_of_a_long_chain_of_sums():
    value = Value(64)
    for _ in range(5000):
        value = Result(64, "add", value, value)
    terms, constant = holders._terms(value)
    assert (len(terms), constant) == (holders._MAX_SUMS + 1, 0)


@pytest.fixture(scope="module", params=["c", "cpp", "f90", slow_unless(False, "rs")])
def sound(request, compiled, tmp_path_factory):
    """A program, and the addresses of its own functions and variables."""
    source = FIELDS / f"fields.{request.param}"
    if request.param != "rs":
        flags = ("-O2",) if request.param == "cpp" else ("-O2", "-fopenmp")
        built = compiled(source, *flags)
        return built, *addresses_in(built)
    built = tmp_path_factory.mktemp("build") / "fields"
    run(need("rustc"), "-g", source, "-o", built)
    return built, *addresses_in(built, lambda name: bool(_OWN_RUST_SYMBOL.match(name)))


def test_sound_binary_shows_no_damage(sound, caplog):
    """A wrong call to a parser looks like damage, and is found only so."""
    caplog.set_level(logging.DEBUG, "hwcount")
    names, causes = read_names(*sound)
    assert names and not causes
    assert not caplog.records, caplog.text


def test_no_damage_is_taken_for_a_bug(sound, tmp_path):
    built, functions, data = sound
    whole, spans, generator = built.read_bytes(), spans_of(built), random.Random(1)
    with built.open("rb") as file:
        section = ELFFile(file).get_section_by_name(".debug_abbrev")
    abbreviations = (section["sh_offset"], min(section["sh_size"], 2000))
    outcomes = set()
    for trial in range(TRIALS):
        damage, where = (flipped, spans) if trial % 2 else (reformed, abbreviations)
        (path := tmp_path / "damaged").write_bytes(damage(whole, where, generator))
        names, causes = read_names(path, functions[:6], data)
        outcomes.add((len(names), len(causes)))
    assert len(outcomes) > 1

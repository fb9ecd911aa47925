"""Damage is the binary's and a bug is hwcount's. Neither is taken for the other."""

import logging
import os
import random
import re
import sys

import pytest
from binary_reading import addresses_in, read_names, spans_of, with_flipped_bytes, with_other_forms
from damaged_program import FLAGS, SOURCE, Program, damage_note
from elftools.elf.elffile import ELFFile
from support import PROGRAMS, need, run, slow_unless

import hwcount
from hwcount.elf import open_image
from hwcount.elf.faults import take_fault_notes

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
        "elf.image.size_problem",
        "elf.image.SymbolTable.__init__",
        "elf.image.CallFrames.__init__",
        "elf.image.CallFrames._fde_at",
        "symbols.code.names.SourceLocations.at",
        "symbols.code.names.demangle",
        "symbols.dwarf.types.TypeReader._layout",
        "elf.dwarf.info.DebugInfo.variables_at",
        "symbols.dwarf.scopes.ScopeReader.at",
        "symbols.data.path_finder.AccessPathFinder._paths_of_use",
        "symbols.data.names._on_pages_of_several_threads",
        "symbols.data.names.locate_data",
        "symbols.symbolize.disassemble",
        "symbols.symbolize.missing_name_notes",
        "symbols.symbolize.copy_sources",
    ],
)
def test_bug_keeps_the_run_and_is_not_blamed_on_the_binary(
    program, as_a_user, monkeypatch, caplog, tmp_path, place
):
    with monkeypatch.context() as broken:
        broken.setattr(f"hwcount.{place}", bug)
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


@pytest.mark.slow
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


def test_cause_of_damage_is_logged(program, caplog):
    caplog.set_level(logging.DEBUG, "hwcount")
    program.patch((program.start(".debug_abbrev"), "<Q", 0))
    program.load()
    assert f"The DWARF of {program.path} cannot be read.\nTraceback" in caplog.text


@pytest.mark.slow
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


@pytest.fixture(
    scope="module", params=["c", *(slow_unless(False, kind) for kind in ("cpp", "f90", "rs"))]
)
def sound(request, compiled, tmp_path_factory):
    """Returns a program, and the addresses of its own functions and variables."""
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


@pytest.mark.parametrize("trials", [6, slow_unless(False, TRIALS)])
def test_no_damage_is_taken_for_a_bug(sound, tmp_path, trials):
    built, functions, data = sound
    whole, spans, generator = built.read_bytes(), spans_of(built), random.Random(1)
    with built.open("rb") as file:
        section = ELFFile(file).get_section_by_name(".debug_abbrev")
    abbreviations = (section["sh_offset"], min(section["sh_size"], 2000))
    outcomes = set()
    path = tmp_path / "damaged"
    for trial in range(trials):
        if trial % 2:
            path.write_bytes(with_flipped_bytes(whole, spans, generator))
        else:
            path.write_bytes(with_other_forms(whole, abbreviations, generator))
        names, causes = read_names(path, functions[:6], data)
        outcomes.add((len(names), len(causes)))
    assert len(outcomes) > 1

"""Where the way of building costs names, a note says which way it was."""

import json
import os
import shutil

import pytest
from damaged_program import FLAGS, SOURCE, Program
from support import CORPUS, build, cli, need, run

import hwcount


def notes_on_build(built, folder):
    notes = Program(built, folder).load().notes
    return [note.removeprefix("/elsewhere/a.out ") for note in notes if "/a.out" in note]


@pytest.mark.parametrize(
    ("build_line", "cause"),
    [
        ("gcc -g0", "because it was built without -g"),
        ("gcc -g1", "as -g1 gives"),
        ("gcc -g1 -gsplit-dwarf", "as -g1 gives"),
        ("clang -gline-tables-only", "as -g1 gives"),
    ],
)
def test_levels_of_debug_information(compiled, tmp_path, build_line, cause):
    compiler, *flags = build_line.split()
    (note,) = notes_on_build(compiled(SOURCE, *FLAGS, *flags, compiler=compiler), tmp_path)
    assert cause in note


@pytest.mark.parametrize("flags", [[], ["-flto"], ["-gsplit-dwarf"]])
def test_full_debug_information_has_no_note(compiled, tmp_path, flags):
    assert notes_on_build(compiled(SOURCE, *FLAGS, *flags), tmp_path) == []


def test_one_file_without_debug_information(tmp_path):
    (other := tmp_path / "other.c").write_text("int other(int x) { return x; }\n")
    plain = build(CORPUS / SOURCE, tmp_path / "plain.o", *FLAGS, "-c", "-g0")
    (note,) = notes_on_build(build(other, tmp_path / "built", plain, *FLAGS), tmp_path)
    assert "for some functions, because they were built without -g" in note


def test_stripped_program_and_its_lost_debug_file(compiled, tmp_path):
    program, debug = Program(compiled(SOURCE, *FLAGS), tmp_path), tmp_path / "a.debug"
    run(need("objcopy"), "--only-keep-debug", program.path, debug)
    run("objcopy", "--strip-all", program.path)
    assert any(note.endswith("because it is stripped.") for note in program.load().notes)
    run("objcopy", f"--add-gnu-debuglink={debug}", program.path)
    debug.unlink()
    assert any("debug file a.debug was not found" in note for note in program.load().notes)


def test_path_that_is_not_utf_8_reaches_every_output(tmp_path):
    (folder := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    source = folder / os.fsdecode(b"z\xe4hler.c")
    shutil.copy(CORPUS / SOURCE, source)
    program = Program(build(source, folder / "built", *FLAGS, f"-I{CORPUS}"), folder)
    program.load().save(folder / "run.hwc")
    profile = hwcount.load(folder / "run.hwc")
    assert profile.findings[0].accesses[0].file == str(source)

    outputs = ("--json", folder / "run.json", "--html", folder / "run.html")
    result = cli("report", folder / "run.hwc", *outputs)
    report = json.loads((folder / "run.json").read_text())
    assert report["findings"][0]["accesses"][0]["file"] == str(source)
    for text in (result.stdout, (folder / "run.html").read_text()):
        assert "z?hler.c" in text
        assert "worker(void" in text  # so the source was found, and is quoted

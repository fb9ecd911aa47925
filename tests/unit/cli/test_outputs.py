"""No output replaces a file of another kind."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support import TESTS, cli, listing

import hwcount
from hwcount.cli import main

COUNTS, PROFILE = (TESTS / "recordings/1" / name for name in ("counts.hwc", "timer.hwc"))
PROGRAM = Path(shutil.which("true")).read_bytes()
C_SOURCE = b"int main(void) { return 0; }\n"
TABLE = b'[core.generic.preset.MINE]\nexact = "page-faults"\n'
# Each would leave the file `ran`, or fail in another way, if the work began.
OPTIONS = {
    "stat -o": ["touch", "ran"],
    "stat --json": ["touch", "ran"],
    "sharing -o": ["touch", "ran"],
    "sharing --json": ["touch", "ran"],
    "sharing --html": ["touch", "ran"],
    "report --json": ["absent.hwc"],
    "report --html": ["absent.hwc"],
    "suite -o": ["absent.c"],
    "suite --json": ["absent.c"],
    "suite --junit": ["absent.c"],
    "events --json": ["--cpu=absent"],
    "doctor --json": [],
}
VICTIMS = {
    "run.hwc": (COUNTS.read_bytes(), "an hwcount recording"),
    "cut.hwc": (COUNTS.read_bytes()[:20], "an hwcount recording"),
    "recording.json": (COUNTS.read_bytes(), "an hwcount recording"),
    "perf.hwc": (b"PERFILE2" + bytes(96), "a perf recording"),
    "perf.data.old": (b"PERF", "a perf recording"),
    "run.hwc.gz": (b"\x1f\x8b", "an archive"),
    "a.out": (PROGRAM, "a program"),
    "program.hwc": (PROGRAM, "a program"),
    "libx.so.1": (PROGRAM, "a program"),
    "libx.a": (b"!<arch>\n", "a program"),
    "job": (b"#!/bin/sh\n", "a script"),
    "job.sh": (b"./a.out\n", "a script"),
    **dict.fromkeys(("a.c", "a.C", "a.hpp", "a.F90", "a.rs", "a.py"), (b"x\n", "source code")),
    "a.ipynb": (b'{"cells": []}', "source code"),
    "a.c.orig": (C_SOURCE, "source code"),
    **dict.fromkeys(("Makefile", "CMakeLists.txt", "Cargo.toml"), (b"x\n", "a build file")),
    "mine.toml": (TABLE, "an event table"),
}


@pytest.mark.parametrize("option", OPTIONS)
def test_every_option_spares_every_other_kind(option, folder, capsys):
    own = {"stat -o": "hwcount recording", "sharing -o": "hwcount recording", "suite -o": "table"}
    for name, (content, kind) in VICTIMS.items():
        if option in own and own[option] in kind:
            continue
        (folder / name).write_bytes(content)
        assert main([*option.split(), name, *OPTIONS[option]]) in (2, 125)
        message, flag = capsys.readouterr().err, option.split()[1]
        assert f"{flag} would overwrite {name}, which seems to be {kind}" in message
        assert f"{flag} took that file as its value" in message
        assert (folder / name).read_bytes() == content
    assert not (folder / "ran").exists()


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("name", ["run.hwc", "a.out", "a.rs"])
def test_a_link_hides_nothing(link, name, folder, capsys):
    (folder / name).write_bytes(VICTIMS[name][0])
    link(name, "out.json")
    assert main(["report", "--json", "out.json", str(COUNTS)]) == 2
    assert f"out.json, which seems to be {VICTIMS[name][1]}" in capsys.readouterr().err
    assert (folder / "out.json").read_bytes() == VICTIMS[name][0]


@pytest.mark.parametrize(
    ("command", "mode", "words"),
    [
        ("stat --json x.json -- ./x.json", 0o755, "is the command to be run"),
        ("sharing -o x.hwc -- x.hwc", 0o755, "is the command to be run"),
        ("stat --json job -- sh job", 0o644, "is given to the command"),
        ("stat --json x.json -- cat x.json", 0o644, "is given to the command"),
        ("stat --json job 8", 0o755, "seems to be a program"),
        ("suite -o x.toml --table ./x.toml", 0o644, "is an event table in use"),
        ("events --json table.json", 0o644, "is an event table in use"),
        ("report --json x.json ./x.json", 0o644, "is one of the inputs"),
    ],
)
def test_what_the_run_uses_is_spared_under_any_name(
    command, mode, words, folder, capsys, monkeypatch
):
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("HWCOUNT_EVENTS", "table.json")
    (victim := folder / command.split()[2]).write_text("true\n")
    victim.chmod(mode)
    assert main(command.split()) in (2, 125)
    assert f"{victim.name}, which {words}" in capsys.readouterr().err
    assert victim.read_text() == "true\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("out.json", b"the last run"),
        ("out.json", b'{\n "sch'),
        ("perf.data.json", b"junk"),
        ("out.txt", b"junk"),
        ("named.c", b'{\n "schema": 1}'),
        ("empty.c", b""),
        ("out", b"<html><pre>\n#include <stdio.h>\n"),
    ],
)
def test_an_earlier_output_is_replaced(name, content, folder):
    (folder / name).write_bytes(content)
    assert main(["report", "--json", name, str(COUNTS)]) == 0
    assert json.loads((folder / name).read_text())["schema"] == 1


@pytest.mark.parametrize("content", [b"the last run", COUNTS.read_bytes()[:20], b""])
def test_an_earlier_recording_is_replaced(content, folder):
    (folder / "run.hwc").write_bytes(content)
    assert main(["stat", "-o", "run.hwc", "--", "test", "run.hwc"]) == 0
    assert hwcount.load("run.hwc").status == 0


def test_streams_are_written_to():
    assert json.loads(cli("report", "--json", "/dev/stderr", COUNTS).stderr)["schema"] == 1
    assert cli("report", "--json", "/dev/null", "--html", "/dev/null", PROFILE).returncode == 0


def test_python_methods_have_the_same_guard(folder):
    profile, counts = hwcount.load(PROFILE), hwcount.load(COUNTS)
    for write, name in (
        (profile.save, "a.c"),
        (counts.save, "a.out"),
        (profile.to_html, "run.hwc"),
    ):
        content, kind = VICTIMS[name]
        (folder / name).write_bytes(content)
        with pytest.raises(hwcount.OutputError, match=f"{name}, which seems to be {kind}"):
            write(name)
        assert (folder / name).read_bytes() == content
    assert listing(folder) == ["a.c", "a.out", "run.hwc"]

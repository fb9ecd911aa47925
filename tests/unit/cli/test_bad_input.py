"""What the verbs say of bad input, and their statuses."""

import pytest
from support import cli_in_process


@pytest.mark.parametrize(
    ("content", "mode", "status", "cause"),
    [
        (None, 0, 127, "no such file"),
        (b"#!/bin/sh\n", 0o644, 126, "not executable"),
        (b"echo hello\n", 0o755, 126, "neither a program"),
        (b"#!/bin/sh\r\n", 0o755, 126, "interpreter '/bin/sh\\r'"),
    ],
)
def test_command_that_cannot_run(folder, content, mode, status, cause):
    if content:
        (folder / "job").write_bytes(content)
        (folder / "job").chmod(mode)
    result = cli_in_process("sharing", "-o", "run.hwc", "--", "./job")
    assert (result.returncode, len(result.stderr.splitlines())) == (status, 1)
    assert cause in result.stderr
    assert not (folder / "run.hwc").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("sharing -- no-such-program", 127, "command not found"),
        ("sharing", 125, "either a command"),
        ("sharing -p 99999999", 125, "no process"),
        ("sharing -p 99999999 -- true", 125, "either a command"),
        ("sharing --duration 1 -- true", 125, "duration"),
        ("sharing --frequency 0 -- true", 125, "frequency"),
        ("sharing --min-share nan -- true", 125, "minimum share"),
        ("sharing --line-size 48 -- true", 125, "line size"),
        ("sharing --fail-on sometimes -- true", 125, "'sometimes' is not one of"),
        ("sharing --colour -- true", 125, "--colour"),
        ("report", 2, "FILE"),
        ("report /no/such.hwc", 2, "No such file"),
        ("report /", 2, "directory"),
        ("report /bin/sh", 2, "not an hwcount recording"),
        ("profile", 2, "invalid choice"),
    ],
)
def test_bad_usage(arguments, status, cause):
    result = cli_in_process(*arguments.split())
    assert (result.returncode, result.stdout) == (status, "")
    assert cause in result.stderr


@pytest.mark.parametrize("option", ["-o", "--json"])
@pytest.mark.parametrize("target", ["absent/out", ".", "/proc/version/out"])
def test_unwritable_output_is_found_before_the_run(folder, option, target):
    result = cli_in_process("sharing", option, target, "--", "touch", "ran")
    assert result.returncode == 125
    assert f"cannot write {target}" in result.stderr
    assert not list(folder.iterdir())


def test_demo_without_a_compiler(monkeypatch):
    monkeypatch.setenv("CC", "no-such-cc")
    result = cli_in_process("demo")
    assert result.returncode == 2
    assert "needs a C compiler" in result.stderr

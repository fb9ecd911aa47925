"""Helpers that several test files use."""

import io
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
import tomllib
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from hwcount.cli import main
from hwcount.launch.translated import why_not_translated

TESTS = Path(__file__).parent
PROJECT = TESTS.parent
CORPUS = TESTS / "corpus"
LABELS = tomllib.loads((CORPUS / "labels.toml").read_text())
PROGRAMS = TESTS / "programs"
COMPILERS = {".c": "gcc", ".cpp": "g++", ".f90": "gfortran"}
HWCOUNT = [sys.executable, "-m", "hwcount"]
_AS_ROOT = [] if os.geteuid() == 0 else ["--map-root-user"]
in_unit_test = False


def missing(what):
    """Skip for want of something optional. CI installs all such things, so there it fails."""
    if os.environ.get("HWCOUNT_REQUIRE_TOOLS"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def need(program):
    assert not in_unit_test, f"a test that needs {program} belongs in tests/integration"
    return shutil.which(program) or missing(program)


def shared_data(name):
    """Returns a file of the reference data, which is not part of the project."""
    if not (folder := os.environ.get("HWCOUNT_TEST_DATA")):
        missing("the reference data that HWCOUNT_TEST_DATA names")
    return Path(folder, name)


def python(code, *arguments, wrapper=(), **options):
    """Runs code in a fresh interpreter, and returns the last line that it prints, read as JSON."""
    program = f"import json, hwcount\n{textwrap.dedent(code)}"
    printed = run(*wrapper, sys.executable, "-c", program, *arguments, **options).stdout
    return json.loads(printed.splitlines()[-1])


def without_privilege():
    """Root without its capabilities is held to perf_event_paranoid like any other user."""
    drop = ["--bounding-set=-all", "--inh-caps=-all"]
    return [need("setpriv"), *drop] if os.geteuid() == 0 else []


def as_ordinary_user():
    """Root becomes nobody, and keeps only the right to open the files of the test run."""
    ids = ["--reuid=65534", "--regid=65534", "--clear-groups"]
    rights = ["--inh-caps=+dac_override", "--ambient-caps=+dac_override"]
    return [need("setpriv"), *ids, *rights] if os.geteuid() == 0 else []


def need_library(name, compiler="gcc"):
    found = run(need(compiler), f"-print-file-name={name}").stdout.strip()
    return Path(found).resolve() if "/" in found else missing(name)


def run(*command, check=True, timeout=120, **options):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options
    )
    assert not check or result.returncode == 0, result.stderr
    return result


def cli(*arguments, wrapper=(), **options):
    result = run(*wrapper, *HWCOUNT, *arguments, check=False, **options)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def cli_in_process(*arguments):
    """This is like `cli`, but saves starting Python. A command's own output is not captured."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as stop:
            status = stop.code
    return subprocess.CompletedProcess(arguments, status, stdout.getvalue(), stderr.getvalue())


def build(source, output, *flags, compiler=None):
    """Compile one source file with debug information."""
    source = Path(source)
    compiler = need(compiler or COMPILERS[source.suffix])
    # gfortran leaves .mod files in its working directory.
    run(compiler, "-g", "-pthread", source, *flags, "-o", output, cwd=Path(output).parent)
    return Path(output)


def marked_lines(source, word):
    """Returns the numbers of the lines that end in a comment with just this word."""
    mark = re.compile(rf"(/\*|//|!|#) {word}( \*/)?$")
    return {n for n, text in enumerate(source.read_text().split("\n"), 1) if mark.search(text)}


def need_source(source):
    """Skips unless this machine has what that sharing source needs."""
    if source == "emulated":
        need(f"qemu-{platform.machine()}")
    if source == "translated" and (reason := why_not_translated()):
        pytest.skip(reason)


def program_for(source, path, folder, *flags):
    """Builds a C file as that sharing source needs it."""
    need_source(source)
    compiler = [need("gcc")]
    if source == "compiled":
        compiler = [*HWCOUNT, "cc", *compiler]
    run(*compiler, "-g", "-O2", "-pthread", f"-I{CORPUS}", path, *flags, "-o", folder / path.stem)
    return folder / path.stem


def sharing_json(folder, *arguments, **options):
    """Returns the result and the JSON, which goes to a file lest it mix with the command's."""
    result = cli("sharing", "--json", folder / "report.json", *arguments, **options)
    assert (folder / "report.json").exists(), result.stderr
    return result, json.loads((folder / "report.json").read_text())


def slow_unless(quick, *values):
    return pytest.param(*values, marks=() if quick else pytest.mark.slow)


def listing(folder):
    return sorted(path.name for path in folder.iterdir())


def limited(limit):
    return ["sh", "-c", f'ulimit {limit} && exec "$@"', "sh"]


def with_own_mounts(script):
    """Returns a wrapper that runs the script first, in a mount namespace of its own."""
    unshare = ["unshare", "--mount", *_AS_ROOT]
    if (tried := run(*unshare, "true", check=False)).returncode:
        pytest.skip(f"a mount namespace cannot be made here: {tried.stderr}")
    return [*unshare, "sh", "-ec", f'{script}; exec "$@"', "sh"]


def in_pid_namespace(*flags):
    unshare = ["unshare", "--pid", "--fork", *flags, *_AS_ROOT]
    if (tried := run(*unshare, "true", check=False)).returncode:
        pytest.skip(f"a PID namespace cannot be made here: {tried.stderr}")
    return unshare


def output_of(measure, *command, **options):
    """Calls `hwcount.sharing` or `stat`. Returns its result, and all that the command printed."""
    with tempfile.TemporaryFile() as printed, Path(os.devnull).open() as nothing:
        streams = [nothing.fileno(), printed.fileno(), printed.fileno()]
        result = measure(list(map(str, command)), streams=streams, **options)
        printed.seek(0)
        return result, printed.read().decode()

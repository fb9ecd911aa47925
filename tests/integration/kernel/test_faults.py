"""A machine that runs short, and files and processes that vanish."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
from support import (
    CORPUS,
    HWCOUNT,
    PROGRAMS,
    cli,
    limited,
    program_for,
    run,
    sharing_json,
    slow_unless,
    with_own_mounts,
    without_privilege,
)

import hwcount

SHARER = CORPUS / "false_struct_fields.c"
DOOMED = PROGRAMS / "doomed.c"
SOURCES = ("auto", "signal", "compiled", "translated", "emulated")


@contextmanager
def once_ready(*command):
    """Gives the process that was started, and that of doomed.c once it says that it is ready."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), **pipes) as started:
        program = psutil.Process(int(started.stdout.readline().split()[1]))
        try:
            yield started, program
        finally:
            with suppress(psutil.NoSuchProcess):
                program.kill()


@pytest.mark.parametrize(
    "verb",
    [
        pytest.param(("sharing",), marks=pytest.mark.slow),
        pytest.param(("sharing", "--source=signal"), marks=pytest.mark.slow),
        pytest.param(("stat",), marks=pytest.mark.perf_events),
        pytest.param(("stat", "--per-thread"), marks=[pytest.mark.perf_events, pytest.mark.slow]),
    ],
)
def test_few_descriptors(verb):
    """The limit rises until it is enough, so each descriptor in turn is the one that is refused."""
    for count in range(6, 2000):
        result = cli(*verb, "true", wrapper=limited(f"-n {count}"))
        if result.returncode == 0:
            break
        assert result.returncode == 125 and "ulimit -n" in result.stderr, result.stderr
    assert count > 6 and result.returncode == 0


@pytest.mark.sampling
@pytest.mark.perf_events
def test_no_locked_memory(compiled, tmp_path):
    wrapper = [*limited("-l 0"), *without_privilege()]
    result, report = sharing_json(tmp_path, compiled(SHARER, "-O2"), wrapper=wrapper)
    assert report["verdict"] == "false_sharing", result.stderr


@pytest.mark.parametrize("source", ["auto", slow_unless(False, "signal")])
def test_tiny_file_size_limit(source):
    # Python would leave its bytecode files cut short, and later imports would fail on them.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    result = cli("sharing", f"--source={source}", "true", wrapper=limited("-f 1"), env=environment)
    assert result.returncode == 125 and "ulimit -f" in result.stderr


@pytest.mark.sampling
@pytest.mark.parametrize(
    ("full", "size"), [slow_unless(False, "output", "4k"), ("temporary", "96k")]
)
def test_full_disk(compiled, tmp_path, full, size):
    (small := tmp_path / "small").mkdir()
    wrapper = with_own_mounts(f"mount -t tmpfs -o size={size} x {small}")
    folders = {"output": tmp_path, "temporary": tmp_path, full: small}
    saved = folders["output"] / "run.hwc"
    environment = os.environ | {"TMPDIR": str(folders["temporary"])}
    command = ("-o", saved, compiled(SHARER, "-O2"))
    result, report = sharing_json(tmp_path, *command, wrapper=wrapper, env=environment)
    assert "No space left on device" in " ".join(result.stderr.split())
    assert result.returncode == (125 if full == "output" else 0)
    assert report["verdict"] in ("false_sharing", "inconclusive")
    if full == "temporary":
        assert hwcount.load(saved).total == report["total"]


@pytest.mark.sampling
@pytest.mark.parametrize("source", ["auto", slow_unless(False, "compiled")])
def test_binary_deleted_during_the_run(tmp_path, source):
    program, report = program_for(source, DOOMED, tmp_path), tmp_path / "report.json"
    command = (*HWCOUNT, "sharing", "--json", report, program, "for ever")
    with once_ready(*command) as (started, running):
        program.unlink()
        running.kill()
        assert "Traceback" not in started.communicate()[1]
    found = json.loads(report.read_text())
    assert found["verdict"] == "false_sharing"
    # It keeps its names if hwcount had seen it run by then.
    is_named = found["findings"][0]["object"]["name"] == "slots"
    assert is_named != any(str(program) in note for note in found["notes"])


@pytest.mark.sampling
@pytest.mark.perf_events
def test_process_in_another_mount_namespace(compiled, tmp_path):
    """Outside, its path leads to another program."""
    shutil.copy(compiled(SHARER, "-O2"), tmp_path / "program")
    script = f"mount -t tmpfs x {tmp_path}; cp {compiled(DOOMED, '-O2')} {tmp_path}/program"
    with once_ready(*with_own_mounts(script), tmp_path / "program", "for ever") as (_, program):
        profile = hwcount.sharing(pid=program.pid, duration=0.5)
    assert profile.findings[0].object.name == "slots", profile


@pytest.mark.sampling
@pytest.mark.parametrize("source", [slow_unless(source == "auto", source) for source in SOURCES])
def test_odd_paths(tmp_path, source):
    (folder := tmp_path / "dé jà, 漢字: 'x'").mkdir()
    shutil.copy(CORPUS / "false_heap_blocks.c", copy := folder / "größe eins.c")
    saved, page = folder / "läuft gut.hwc", folder / "sei te.html"
    command = (f"--source={source}", "-o", saved, "--html", page, program_for(source, copy, folder))
    environment = os.environ | {"TMPDIR": str(folder), "CORPUS_SECONDS": "0.8"}
    result, report = sharing_json(folder, *command, env=environment, cwd=folder)
    assert re.fullmatch(rf"{copy}:\d+", report["findings"][0]["object"]["allocated_at"])
    assert copy.name in result.stderr and copy.name in page.read_text()
    assert hwcount.load(saved).verdict == "false_sharing"


@pytest.mark.parametrize(
    ("verb", "source"),
    [
        slow_unless(False, "sharing --source=auto", "auto"),
        ("sharing --source=signal", "signal"),
        slow_unless(False, "sharing --source=compiled", "compiled"),
        slow_unless(False, "sharing --source=translated", "translated"),
        slow_unless(False, "sharing --source=emulated", "emulated"),
        ("stat --per-thread", "auto"),
    ],
)
def test_hwcount_killed(tmp_path, verb, source):
    (saved := tmp_path / "run.hwc").write_bytes(b"the last run")
    command = (*HWCOUNT, *verb.split(), "-o", saved, program_for(source, DOOMED, tmp_path), "ever")
    with once_ready(*command) as (started, program):
        started.kill()
        started.wait()
        before, deadline = program.cpu_times().user, time.monotonic() + 20
        while program.cpu_times().user < before + 0.1:
            assert time.monotonic() < deadline, program.status()
            time.sleep(0.02)
    assert saved.read_bytes() == b"the last run"


def test_killed_while_saving(tmp_path):
    (saved := tmp_path / "run.hwc").write_bytes(b"the last run")
    code = (
        "import hwcount, os, sys; os.fsync = lambda _: os.kill(os.getpid(), 9);"
        "hwcount.sharing(['true']).save(sys.argv[1])"
    )
    assert run(sys.executable, "-c", code, saved, check=False).returncode == -signal.SIGKILL
    assert saved.read_bytes() == b"the last run"

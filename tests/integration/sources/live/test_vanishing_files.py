"""Names outlast a process's first thread, its container and its binary."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import CORPUS, PROGRAMS, build, marked_lines, need, run, slow_unless, with_own_mounts

import hwcount

pytestmark = pytest.mark.sampling
SOURCE = PROGRAMS / "outlives_main.c"
(CONTENDED,) = marked_lines(SOURCE, "contended")


@contextmanager
def after_main_has_left(*command):
    """Yields the pid of a program that soon ends by itself."""
    environment = os.environ | {"CORPUS_SECONDS": "1"}
    with subprocess.Popen([*command, "say"], stdout=subprocess.PIPE, env=environment) as process:
        assert process.stdout.readline() == b"main has left\n"
        yield process.pid


def assert_named(profile):
    top = profile.findings[0]
    assert top.object.name == "fixed"
    assert {(access.function, access.line) for access in top.accesses} == {("count", CONTENDED)}


@pytest.mark.parametrize("source", ["auto", slow_unless(False, "signal")])
def test_heap_block_of_a_command_whose_main_has_left(compiled, source):
    (line,) = marked_lines(SOURCE, "allocated")
    profile = hwcount.sharing(compiled(SOURCE, "-O2", "-DHEAP"), source=source)
    assert profile.findings[0].object.allocated_at == f"{SOURCE}:{line}"


@pytest.mark.perf_events
def test_attaching_after_main_has_left_and_the_program_was_deleted(compiled, tmp_path):
    program = shutil.copy(compiled(SOURCE, "-O2"), tmp_path / "program")
    with after_main_has_left(program) as pid:
        program.unlink()
        profile = hwcount.sharing(pid=pid)
    assert_named(profile)
    assert profile.to_dict()["command"] == [str(program), "say"]


@pytest.mark.perf_events
def test_a_container_that_ends_keeps_its_binary_debug_file_and_source(tmp_path):
    box, built = tmp_path / "box", tmp_path / "built"
    box.mkdir()
    program = build(shutil.copy(SOURCE, box), box / "program", "-O2", f"-I{CORPUS}")
    objcopy = need("objcopy")
    run(objcopy, "--only-keep-debug", program, box / "program.debug")
    run(objcopy, "--strip-all", f"--add-gnu-debuglink={box}/program.debug", program)
    box.rename(built)
    box.mkdir()
    container = with_own_mounts(f"mount -t tmpfs none {box}; cp -p {built}/* {box}")
    with after_main_has_left(*container, program) as pid:
        profile = hwcount.sharing(pid=pid)
    assert_named(profile)
    assert "__atomic_fetch_add(own" in profile.to_text(width=200)


def test_a_binary_that_is_replaced_keeps_its_own_names(compiled, tmp_path):
    program, other = shutil.copy(compiled(SOURCE, "-O2"), tmp_path), compiled("true_mutex.c", "-O0")
    command = ["sh", "-c", '"$0"; rm "$0"; cp "$1" "$0"', program, other]
    assert_named(hwcount.sharing(command))
    assert not [
        link for link in Path("/proc/self/fd").iterdir() if tmp_path in link.resolve().parents
    ]

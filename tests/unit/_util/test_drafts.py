"""A killed save leaves nothing behind."""

import errno
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from support import listing, run

from hwcount._util.outputs import check_writable, replacing

# As on NFS. A kernel that does not know O_TMPFILE sees only this flag, and refuses.
NO_UNNAMED_FILES = "os.O_TMPFILE = os.O_DIRECTORY"


def writer(*lines):
    start = """
        import fcntl, os, sys
        from pathlib import Path
        from hwcount._util.outputs import check_writable, replacing
        def die(*_, **__): os.kill(os.getpid(), 9)
        def save(then=lambda: None):
            with replacing(Path("out")) as file:
                file.write(b"new"), file.flush(), then()
    """
    return [sys.executable, "-c", "\n".join([textwrap.dedent(start), *lines])]


def killed(*lines):
    assert run(*writer(*lines), check=False).returncode == -signal.SIGKILL


def save(name):
    with replacing(Path(name)) as file:
        file.write(b"new")


@pytest.mark.parametrize(
    "code",
    [
        "save(die)",
        "os.fsync = die; save()",
        "os.link = die; save()",
        "fcntl.flock = die; check_writable(Path('out'))",
    ],
)
def test_a_killed_save_leaves_no_draft(code, folder):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_RDWR))
    except OSError:
        pytest.skip("this file system has no files without names")
    (folder / "out").write_bytes(b"old")
    killed(code)
    assert (listing(folder), (folder / "out").read_bytes()) == (["out"], b"old")


@pytest.mark.parametrize("code", [f"{NO_UNNAMED_FILES}; save(die)", "Path.replace = die; save()"])
def test_a_draft_that_needed_a_name_is_swept_by_the_next_save(code, folder):
    (folder / "out").write_bytes(b"old")
    killed(code)
    assert len(listing(folder)) == 2
    save("other")
    assert (listing(folder), (folder / "out").read_bytes()) == (["other", "out"], b"old")


def test_a_live_writers_draft_is_left_alone(folder):
    command = writer(NO_UNNAMED_FILES, "save(lambda: input('ready\\n'))")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as live:
        live.stdout.readline()
        save("other")
        live.communicate(b"\n")
    assert (live.returncode, listing(folder)) == (0, ["other", "out"])


def test_another_hosts_draft_is_swept_only_when_it_is_old(folder):
    for name in ("fresh", "old"):
        (folder / f".hwcount-{name}@elsewhere.tmp").touch()
    os.utime(folder / ".hwcount-old@elsewhere.tmp", (0, 0))
    save("out")
    assert listing(folder) == [".hwcount-fresh@elsewhere.tmp", "out"]


@pytest.mark.parametrize("lacking", ["nothing", "unnamed files", "links"])
def test_a_save_keeps_permissions_and_symbolic_links(lacking, folder, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "no links")

    if lacking == "links":
        monkeypatch.setattr(os, "link", refuse)
    elif lacking == "unnamed files":
        monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)
    (folder / "private").touch(0o600)
    (folder / "usual").touch()
    (folder / "link").symlink_to("private")
    check_writable(folder / "unwritten")
    save("link")
    save("fresh")
    assert listing(folder) == ["fresh", "link", "private", "usual"]
    assert (folder / "private").read_bytes() == (folder / "fresh").read_bytes() == b"new"
    assert (folder / "private").stat().st_mode & 0o777 == 0o600
    assert (folder / "fresh").stat().st_mode == (folder / "usual").stat().st_mode

"""An unbuilt clone, a TMPDIR that forbids programs, and what `make test` takes for a pass."""

import os
import shutil
import sys

import pytest
from support import PROJECT, cli, need, run


def test_an_unbuilt_clone_names_the_cause_and_the_remedy(tmp_path):
    ignored = shutil.ignore_patterns("*.so", "__pycache__", "tables")
    shutil.copytree(PROJECT / "hwcount", tmp_path / "hwcount", ignore=ignored)
    uses = [f"import hwcount; hwcount.{name}" for name in ("count", "sharing", "load")]
    for arguments in (*(("-c", use) for use in uses), ("-m", "hwcount", "doctor")):
        result = run(sys.executable, *arguments, cwd=tmp_path, check=False)
        message = result.stderr.splitlines()[-1]
        assert result.returncode == 1
        assert f"{tmp_path}, where its C core is not built" in message
        assert "another folder" in message and "pip install --editable" in message
        assert ("Traceback" in result.stderr) == ("-c" in arguments)


@pytest.fixture
def noexec(tmp_path):
    """Options for `cli`, which give hwcount a mount namespace whose TMPDIR and cache are noexec."""
    (folder := tmp_path / "noexec").mkdir()
    mount = 'mount -t tmpfs -o noexec none "$0" && exec "$@"'
    wrapper = [need("unshare"), "--mount", "sh", "-c", mount, folder]
    if run(*wrapper, "true", check=False).returncode:
        pytest.skip("this user cannot mount a file system")
    places = dict.fromkeys(("TMPDIR", "XDG_CACHE_HOME"), str(folder))
    return {"wrapper": wrapper, "env": os.environ | places}


@pytest.mark.slow
@pytest.mark.sampling
def test_demo_with_a_noexec_tmpdir(noexec):
    result = cli("demo", **noexec)
    assert result.returncode == 0, result.stderr
    for words in ("False sharing: ", "as fast"):
        assert words in result.stdout


@pytest.mark.parametrize("what", ["own.c", "--kernels=atomic"])
def test_suite_with_a_noexec_tmpdir(what, noexec, tmp_path):
    (tmp_path / "own.c").write_text("int main(void) { return 0; }\n")
    result = cli("suite", "--threads=1", "--repeats=1", what, cwd=tmp_path, **noexec)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("target", ["test", "test-all"])
@pytest.mark.parametrize(
    ("first", "second", "passes"),
    [
        *((0, 0, True), (0, 5, True), (5, 0, True)),
        *((5, 5, False), (1, 0, False), (1, 5, False), (0, 1, False), (5, 1, False)),
    ],
)
def test_make_test_needs_a_test_and_no_failure(target, first, second, passes, tmp_path):
    """The two numbers are pytest's statuses; 5 says that it chose no test."""
    fake = tmp_path / "pytest"
    fake.write_text(f'#!/bin/sh\ncase "$2" in not*) exit {first};; *) exit {second};; esac\n')
    fake.chmod(0o755)
    make = (need("make"), "-f", PROJECT / "Makefile", "--old-file=.venv/with-test")
    arguments = (f"BIN={tmp_path}", "ARGS=-k some", target)
    result = run(*make, *arguments, cwd=tmp_path, env={"PATH": os.environ["PATH"]}, check=False)
    assert (result.returncode == 0) == passes, result.stderr

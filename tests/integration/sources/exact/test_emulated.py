"""The emulated feed, with the real QEMU and with stand-ins for other versions."""

import os
import platform
import signal

import pytest
from source_support import causes
from support import (
    PROGRAMS,
    build,
    need,
    run,
)

import hwcount
from hwcount.kernel.libraries import library_path


def test_a_program_that_leaves_the_emulator_is_a_doubt():
    need(f"qemu-{platform.machine()}")
    profile = hwcount.sharing(
        ["sh", "-c", "/bin/true; /bin/true"], source="emulated", symbols_only=True
    )
    assert (profile.verdict, causes(profile)) == ("inconclusive", ["unseen_code"])


def test_emulator_says_what_it_did_not_see(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)  # for QEMU's core file
    need(f"qemu-{platform.machine()}")
    (script := tmp_path / "run.sh").write_text('#!/bin/sh\n/bin/true; echo "$1"; kill -ILL $$\n')
    script.chmod(0o755)
    profile = hwcount.sharing([script, "a, b"], source="emulated", symbols_only=True)
    report = " ".join(str(profile).split())
    assert (capfd.readouterr().out, profile.status) == ("a, b\n", 128 + signal.SIGILL)
    assert "left the emulator and were not seen (1 in all)" in report
    assert "QEMU may lack an instruction" in report


@pytest.fixture
def qemu(tmp_path, monkeypatch):
    """Returns the path at which a stand-in for QEMU will be found first."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return tmp_path / f"qemu-{platform.machine()}"


def with_api(qemu, version):
    build(PROGRAMS / "fake_qemu.c", qemu, f"-DVERSION={version}", "-rdynamic", "-ldl")


@pytest.mark.parametrize("version", [6, 7])
def test_callbacks_match_the_version(qemu, version):
    with_api(qemu, version)
    profile = hwcount.sharing(["true"], source="emulated")
    assert (profile.status, profile.instructions.accesses.sum()) == (0, 1000)
    assert "were not seen (2 in all)" in " ".join(str(profile).split())


def test_an_unknown_version_is_neither_used_nor_claimed(qemu):
    with_api(qemu, 8)
    with pytest.raises(hwcount.SourceUnavailable, match=r"has version 8 .* `hwcount cc`"):
        hwcount.sharing(["true"], source="emulated")
    option, asked = f"file={library_path('libhwcount_plugin')}", {"HWCOUNT_PLUGIN_VERSION": "8"}
    assert "only up to" in run(qemu, "-plugin", option, env=asked, check=False).stderr


def test_a_qemu_without_plugins_is_not_advised_again(qemu):
    qemu.write_text("#!/bin/sh\necho \"qemu: unknown option 'plugin'\" >&2; exit 1\n")
    qemu.chmod(0o755)
    with pytest.raises(hwcount.SourceUnavailable) as refusal:
        hwcount.sharing(["true"], source="emulated")
    message = str(refusal.value)
    assert all(words in message for words in ("unknown option", "hwcount cc", "--enable-plugins"))
    assert "install" not in message.replace(str(qemu), "")

"""The emulated feed, with stand-ins for QEMUs that this machine lacks."""

import os
import platform

import pytest
from support import PROGRAMS, build, run

import hwcount
from hwcount.kernel.libraries import library_path


@pytest.fixture
def qemu(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr("hwcount.elf.image.DEBUG_FOLDER", "nowhere")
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

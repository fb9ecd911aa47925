"""The command that runs a program under qemu-user with hwcount's plugin."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from hwcount.binaries.linkage import linkage_of
from hwcount.errors import CommandNotRunnable, SourceUnavailable
from hwcount.kernel.libraries import library_path
from hwcount.kernel.targets import check_runnable, script_interpreter

_VERSION_VARIABLE = "HWCOUNT_PLUGIN_VERSION"
_ELF_MACHINES = {"x86_64": "EM_X86_64", "aarch64": "EM_AARCH64"}
ILLEGAL_INSTRUCTION = (
    "QEMU may lack an instruction that the program uses, such as AVX-512. Build it without "
    "-march=native, or with `hwcount cc`."
)


def _plugin_option() -> str:
    return "file=" + str(library_path("libhwcount_plugin")).replace(",", ",,")


def _plugin_version(qemu: str) -> str:
    """QEMU says which version it wants as it refuses one that is too new."""
    command, too_new = [qemu, "-plugin", _plugin_option(), "/"], {_VERSION_VARIABLE: "9999"}
    answer = subprocess.run(command, capture_output=True, text=True, env=too_new, check=False)
    if found := re.search(r"only up to version (\d+)", answer.stderr):
        return found[1]
    cause = answer.stderr.strip().partition("\n")[0]
    raise SourceUnavailable(
        f"{qemu} cannot load plugins ({cause}); install Debian's qemu-user, not qemu-user-static, "
        "or build the program with `hwcount cc`"
    )


def emulated(program: str, argv: Sequence[str], environment: dict[str, str]) -> list[str]:
    """Moves to the guest what in `environment` is meant for it alone."""
    name = f"qemu-{platform.machine()}"
    if not (qemu := shutil.which(name)):
        raise SourceUnavailable(
            f"a program that was not built with `hwcount cc` needs {name} for the exact source: "
            "install qemu-user (`sudo apt install qemu-user`)"
        )
    check_runnable(program)
    if interpreter := script_interpreter(program):
        words = interpreter.split(maxsplit=1)
        if Path(words[0]).name == "env" and (found := shutil.which(words[-1])):
            words = [found]  # env would leave the emulator
        program, argv = words[0], [*words, program, *argv[1:]]
    if not (linkage := linkage_of(program)) or linkage.machine != _ELF_MACHINES[platform.machine()]:
        raise CommandNotRunnable(
            f"cannot run {program}: it is not a 64-bit program for this machine"
        )
    environment[_VERSION_VARIABLE] = _plugin_version(qemu)
    # QEMU splits -E at commas, and would itself load what is preloaded.
    preload = environment.pop("LD_PRELOAD", "")
    settings = ["-E", "HWCOUNT_EMULATED=1", *(["-E", f"LD_PRELOAD={preload}"] if preload else [])]
    options = ["-plugin", _plugin_option(), *settings, "-0", argv[0]]
    return [qemu, *options, os.path.join(os.curdir, program), *argv[1:]]  # noqa: PTH118

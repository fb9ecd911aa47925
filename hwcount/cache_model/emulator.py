"""The command that runs a program under qemu-user with one of hwcount's plugins."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hwcount.errors import SourceUnavailable
from hwcount.kernel.libraries import library_path
from hwcount.kernel.process.programs import Obstacle, Program
from hwcount.kernel.process.targets import check_runnable, script_interpreter

_VERSION_VARIABLE = "HWCOUNT_PLUGIN_VERSION"
_VERSIONS = range(1, 8)  # of the plugin API, as in csrc/emulated/qemu.c
_RELEASES = "7.2 to 11.1"


class Plugin(NamedTuple):
    library: str
    user: str  # the part of hwcount that needs it
    other_remedy: str  # what else the user could do; it ends in "or"
    arguments: Sequence[str] = ()

    def option(self) -> str:
        parts = [f"file={library_path(self.library)}", *self.arguments]
        return ",".join(part.replace(",", ",,") for part in parts)


class Qemu(NamedTuple):
    path: str
    version: str  # of its plugin API


SHARING_PLUGIN = Plugin(
    "libhwcount_plugin",
    "the exact source",
    "Build the program with `hwcount cc`, which needs no emulator, or",
)


def _plugin_version(qemu: str, plugin: Plugin, remedies: str) -> str:
    """Returns QEMU's version of the plugin API.

    Told no version, the plugin claims one that is too new. QEMU names its own in refusing it.
    """
    command = [qemu, "-plugin", plugin.option(), "/"]
    answer = subprocess.run(command, capture_output=True, text=True, env={}, check=False)
    match = re.search(r"only up to version (\d+)", answer.stderr)
    if not match:
        cause = answer.stderr.strip().partition("\n")[0]
        raise SourceUnavailable(f"{qemu} cannot load plugins ({cause}). {remedies}")
    version = match[1]
    if int(version) not in _VERSIONS:
        raise SourceUnavailable(
            f"{qemu} has version {version} of QEMU's plugin API, and hwcount knows versions "
            f"{_VERSIONS[0]} to {_VERSIONS[-1]}. {remedies}"
        )
    return version


def _remedies(plugin: Plugin, machine: str) -> str:
    return (
        f"{plugin.other_remedy} put on PATH a QEMU that loads plugins. "
        "Debian 12's qemu-user does; a static one, such as Debian 13's, cannot. "
        f"To build one from the source of QEMU {_RELEASES}: "
        f"`./configure --target-list={machine}-linux-user --enable-plugins && make`."
    )


def find_qemu(plugin: Plugin = SHARING_PLUGIN, machine: str | None = None) -> Qemu:
    """Returns the QEMU for that machine's programs, or for this one's, if it takes the plugin."""
    machine = machine or platform.machine()
    name, remedies = f"qemu-{machine}", _remedies(plugin, machine)
    if not (path := shutil.which(name)):
        raise SourceUnavailable(
            f"{plugin.user} needs {name} for this program, and it is not on PATH. {remedies}"
        )
    return Qemu(path, _plugin_version(path, plugin, remedies))


def resolve_script(program: str, argv: Sequence[str]) -> tuple[str, list[str]]:
    """Returns the program and arguments that the kernel would execute. QEMU runs no script."""
    check_runnable(program)
    if not (interpreter := script_interpreter(program)):
        return program, list(argv)
    words = interpreter.split(maxsplit=1)
    if Path(words[0]).name == "env" and (found := shutil.which(words[-1])):
        words = [found]  # env would leave the emulator
    return words[0], [*words, program, *argv[1:]]


def can_emulate(program: Program) -> bool:
    if program.sanitized:  # QEMU would fill the machine's memory in keeping track of its shadow
        return False
    if script_interpreter(program.path) is not None:
        return False
    return program.obstacle not in (Obstacle.NOT_A_PROGRAM, Obstacle.UNKNOWN_KIND)


def emulator_command(
    qemu: Qemu,
    program: str,
    argv: Sequence[str],
    environment: dict[str, str],
    folder: str,
    plugin: Plugin = SHARING_PLUGIN,
    options: Sequence[str] = (),
) -> list[str]:
    """Returns QEMU's command line, and turns `environment` into QEMU's own.

    The variables that are meant for the guest alone move to the command line. `folder` leads to
    hwcount's libraries.
    """
    environment[_VERSION_VARIABLE] = qemu.version
    guest_variables = ["-E", "HWCOUNT_EMULATED=1", "-U", "LD_PRELOAD"]
    if "LD_PRELOAD" in environment:
        guest_variables += ["-E", f"LD_PRELOAD={environment['LD_PRELOAD']}"]
    # See csrc/emulated/locking.c.
    environment["LD_PRELOAD"] = f"{folder}/{library_path(plugin.library).name}"
    options = ["-plugin", plugin.option(), *options, *guest_variables, "-0", argv[0]]
    # The leading "./" keeps a relative path from being read as an option.
    path = os.path.join(os.curdir, program)  # noqa: PTH118
    return [qemu.path, *options, path, *argv[1:]]

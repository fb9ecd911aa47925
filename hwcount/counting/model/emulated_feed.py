"""Running a command under QEMU, whose plugin feeds the counting model. See csrc/emulated_counts."""

import platform
import signal
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from hwcount._util.interpreter import FREE_THREADED
from hwcount.cache_model.emulator import Plugin, emulator_command, find_qemu, resolve_script
from hwcount.counting.backends.base import PendingCommand
from hwcount.errors import SourceUnavailable
from hwcount.kernel.process.programs import Obstacle, Program
from hwcount.kernel.process.targets import find_program
from hwcount.kernel.shared.ledger import Ledger
from hwcount.kernel.shared.translator_channel import Traits
from hwcount.launch.preload import describe_obstacle, folder_without_separators
from hwcount.launch.translated import describe_departure
from hwcount.translation.process import start_translator

SVE_VARIABLE = "HWCOUNT_EMULATE_SVE"
_PLUGIN = Plugin("libhwcount_plugin_counts", "the model", "Count with a PMU, or")
_ELF_START = b"\x7fELF\x02\x01"  # of a 64-bit, little-endian file
_ELF_MACHINE = slice(18, 20)
_MACHINES = {62: "x86_64", 183: "aarch64"}


class _Cpu(NamedTuple):
    option: str
    description: str  # completes "Its CPU ..."
    remedy: str  # for a program that needs more of it


_BUILD_PLAINLY = "Build it for an older CPU, without -march=native."
_X86_64 = _Cpu("max", "has no AVX-512", _BUILD_PLAINLY)
# QEMU's exact pointer authentication is very slow.
_AARCH64_OPTION = "max,pauth-impdef=on,sme=off"
# An older QEMU hides SVE's accesses from plugins, and the C library uses SVE wherever it finds it.
# Every QEMU hides those of `dc zva`. glibc's memset avoids that on a CPU with a Kunpeng 920's id.
_AARCH64 = _Cpu(
    f"{_AARCH64_OPTION},sve=off,midr=0x481fd010",
    "has no SVE",
    f"If it needs SVE, set {SVE_VARIABLE}=1.",
)
# This allows no other length than that of hwcount/translation/aarch64_mix.py.
_AARCH64_WITH_SVE = _Cpu(
    f"{_AARCH64_OPTION},sve128=on", "has SVE vectors of 128 bits", _BUILD_PLAINLY
)
_DOUBTS = {
    Traits.UNKNOWN: "The decoder did not know some instructions, which count only as instructions.",
    Traits.SEEN_BY_NEW: (
        "The caches may not have seen the accesses of SVE instructions, which a QEMU before 9.0 "
        "need not report."
    ),
    Traits.UNSEEN: "The caches did not see what `dc zva` cleared, since QEMU does not report that.",
}


def _machine_of(program: str) -> str | None:
    try:
        with Path(program).open("rb") as file:
            header = file.read(_ELF_MACHINE.stop)
    except OSError:
        return None
    number = int.from_bytes(header[_ELF_MACHINE], "little")
    return _MACHINES.get(number) if header.startswith(_ELF_START) else None


def _why_not_decoded(machine: str) -> str | None:
    if machine == "x86_64" and platform.machine() != machine:
        return "x86-64 code needs iced-x86, which hwcount installs only on x86-64"
    if machine == "x86_64" and FREE_THREADED:
        return "x86-64 code needs iced-x86, which is not made for a free-threaded Python"
    return None


def why_not_emulated(name: str, why_not_translated: str) -> str | None:
    """Returns a reason that completes "because ...", or None if QEMU can count the command."""
    guest, _ = resolve_script(find_program(name), [name])
    program = Program(guest)
    if program.sanitized:  # QEMU would fill the machine's memory in keeping track of its shadow
        return f"{name} {describe_obstacle(Obstacle.SANITIZER)}"
    if program.obstacle is Obstacle.MEMORY_LIMIT:
        return f"{name} {describe_obstacle(program.obstacle)}"
    if not (machine := _machine_of(guest)):
        return f"{guest} could not be read as a 64-bit program for x86-64 or aarch64"
    if reason := _why_not_decoded(machine):
        return reason
    try:
        find_qemu(_PLUGIN, machine)
    except SourceUnavailable as error:
        cause = _why_under_qemu(name, machine, why_not_translated)
        return f"{cause}, and {str(error).removesuffix('.')}"
    return None


def _why_under_qemu(name: str, machine: str, why_not_translated: str) -> str:
    is_foreign = machine != platform.machine()
    return f"{name} is a program for {machine}" if is_foreign else why_not_translated


def _choose_cpu(machine: str, environment: dict[str, str]) -> _Cpu:
    if machine == "x86_64":
        return _X86_64
    return _AARCH64_WITH_SVE if environment.get(SVE_VARIABLE) == "1" else _AARCH64


class EmulatedFeed:
    def __init__(
        self, command: PendingCommand, ledger: Ledger, cleanup: ExitStack, why_not_translated: str
    ) -> None:
        guest, argv = resolve_script(command.program, command.argv)
        if not (machine := _machine_of(guest)):
            raise SourceUnavailable(f"{guest} is no longer a program that QEMU can run")
        qemu = find_qemu(_PLUGIN, machine)
        self._reason = _why_under_qemu(command.argv[0], machine, why_not_translated)
        self._cpu = _choose_cpu(machine, command.environment)
        self._channel, channel_path = start_translator(ledger.path, cleanup, machine)

        arguments = [f"channel={channel_path}", f"name={Path(command.program).name}"]
        command.program = qemu.path
        command.argv = emulator_command(
            qemu,
            guest,
            argv,
            command.environment,
            folder_without_separators(cleanup),
            _PLUGIN._replace(arguments=arguments),
            ["-cpu", self._cpu.option],
        )

    def unseen(self, escapes: int) -> list[str]:
        traits = self._channel.emulated_traits()
        sentences = [sentence for trait, sentence in _DOUBTS.items() if trait in traits]
        for departed in self._channel.departures():
            reason = describe_departure(departed.reason)
            sentences.append(f"A part of {departed.first} was not counted, because {reason}.")
        if escapes:
            sentences.append(
                f"The command started programs that left QEMU ({escapes:,} in all). Give such a "
                "program to hwcount directly."
            )
        return (
            [" ".join(["The model did not see all of the run.", *sentences])] if sentences else []
        )

    def notes(self, status: int | None) -> list[str]:
        notes = [
            f"The counts came from QEMU, because {self._reason}. Its CPU differs from this "
            f"machine's, and {self._cpu.description}, so a library may choose other code."
        ]
        if status == 128 + signal.SIGILL:
            notes.append(f"QEMU may lack an instruction that the program uses. {self._cpu.remedy}")
        return notes

"""The emulated feed: an unchanged program runs under QEMU, whose plugin reports each access."""

import signal
from collections.abc import Sequence
from contextlib import ExitStack

from hwcount.cache_model.emulator import can_emulate, emulator_command, find_qemu, resolve_script
from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.data.doubts import Cause, Doubt
from hwcount.kernel.process.programs import Program
from hwcount.launch.preload import Preloading
from hwcount.sources.base import SourceRequest
from hwcount.sources.exact.runner import ExactSource, PreparedCommand, Unseen, refuse_instrumented

_ILLEGAL_INSTRUCTION = (
    "QEMU may lack an instruction that the program uses, such as AVX-512. Build it without "
    "-march=native, or with `hwcount cc`."
)


def _not_emulated_doubt(program: Program) -> Doubt:
    if program.sanitized:
        reason = "it has a sanitizer"
    else:
        reason = "it is not a 64-bit program for this machine"
    message = f"{program.path} ran outside the emulator, and was not seen, because {reason}."
    return Doubt(Cause.UNSEEN_CODE, message)


class EmulatedSource(ExactSource):
    name = "emulated"
    capabilities = Capabilities(Evidence.MODEL_COUNTS, emulates=True)

    def __init__(self, request: SourceRequest, notes: Sequence[str] = ()) -> None:
        super().__init__(request)
        refuse_instrumented(self.command_name)
        self._notes = notes

    def prepare(
        self, program: str, argv: Sequence[str], environment: dict[str, str], cleanup: ExitStack
    ) -> PreparedCommand:
        qemu = find_qemu()
        guest, guest_argv = resolve_script(program, argv)
        preloading = Preloading(guest, environment, cleanup)
        if not can_emulate(preloading.program):
            doubt = _not_emulated_doubt(preloading.program)
            return PreparedCommand(program, argv, preloading, [doubt])
        qemu_argv = emulator_command(qemu, guest, guest_argv, environment, preloading.folder)
        return PreparedCommand(qemu.path, qemu_argv, preloading)

    def doubts_about(self, unseen: Unseen) -> list[Doubt]:
        if not unseen.escapes:
            return []
        message = (
            "The command started programs that left the emulator and were not seen "
            f"({unseen.escapes} in all). Give such a program to hwcount directly, or use "
            "`--source timer`, which follows them."
        )
        return [Doubt(Cause.UNSEEN_CODE, message)]

    def notes_on(self, program: str, status: int | None, mapped_files: set[str]) -> list[str]:
        if status == 128 + signal.SIGILL:
            return [*self._notes, _ILLEGAL_INSTRUCTION]
        return list(self._notes)

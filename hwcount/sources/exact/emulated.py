"""The emulated feed: an unchanged program runs under QEMU, whose plugin reports each access."""

import signal
from collections.abc import Sequence
from contextlib import ExitStack

from hwcount.cache_model.emulator import can_emulate, emulator_command, find_qemu, resolve_script
from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.data.doubts import Cause, Doubt
from hwcount.errors import UsageError
from hwcount.kernel.process.programs import Program
from hwcount.launch.preload import Preloading
from hwcount.sources.base import SourceRequest
from hwcount.sources.exact.runner import ExactSource, PreparedCommand, is_instrumented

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

    def __init__(self, request: SourceRequest) -> None:
        if request.command and is_instrumented(request.command[0]):
            raise UsageError(
                f"{request.command[0]} was built with `hwcount cc`; use --source compiled"
            )
        super().__init__(request)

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
        return PreparedCommand(qemu, qemu_argv, preloading)

    def notes_on(self, program: str, status: int | None, mapped_files: set[str]) -> list[str]:
        return [_ILLEGAL_INSTRUCTION] if status == 128 + signal.SIGILL else []

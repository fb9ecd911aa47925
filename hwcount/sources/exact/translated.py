"""The translated feed: an unchanged x86-64 program runs as a copy that checks each access."""

import platform
from collections.abc import Sequence
from contextlib import ExitStack

from hwcount._util.interpreter import FREE_THREADED
from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.data.doubts import Cause, Doubt
from hwcount.errors import SourceUnavailable
from hwcount.kernel.libraries import library_path
from hwcount.kernel.process.programs import TRANSLATOR_VARIABLE, Obstacle, Program
from hwcount.kernel.process.targets import find_program
from hwcount.kernel.shared import arena
from hwcount.kernel.shared.translator_channel import DepartedPrograms, Departure
from hwcount.launch.preload import Preloading, describe_missed, describe_obstacle, name_programs
from hwcount.sources.base import SourceRequest
from hwcount.sources.exact.runner import ExactSource, PreparedCommand, Unseen, refuse_instrumented
from hwcount.translation.process import start_translator

# Each completes "because ...".
_REASONS = {
    Departure.NO_TRANSLATOR: "the translator had ended, or did not answer",
    Departure.NO_MEMORY: "there was no more memory for its translation",
    Departure.NO_EXECUTABLE_MEMORY: "the system refused it memory for generated code",
    Departure.INSTRUCTION: "it has an instruction that hwcount cannot translate",
    Departure.UNREADABLE_CODE: "it has code that cannot be read",
    Departure.GS: "it uses the gs register, which the translation needs",
    Departure.SHADOW_STACK: "it has a shadow stack",
    Departure.RESTARTABLE_SEQUENCE: "it uses restartable sequences",
    Departure.SANDBOX: "its system calls are restricted",
    Departure.SHARED_ADDRESS_SPACE: "it shares all its memory with another process",
    Departure.TRACED: "a debugger or another tracer was watching it",
    Departure.EARLY_THREADS: "it had threads before hwcount's library started",
}


def why_not_translated(name: str | None = None) -> str | None:
    """Returns a reason that completes "because ...", or None if the command can be translated."""
    if platform.machine() != "x86_64":
        return "hwcount translates only x86-64 code"
    if FREE_THREADED:
        return "the translator needs iced-x86, which is not made for a free-threaded Python"
    if not library_path("libhwcount_translated").exists():
        return "the translator's library did not build when hwcount was installed"
    if name is None:
        return None
    program = Program(find_program(name))
    if program.is_java:
        return f"{name} starts a JVM, which keeps changing its own code"
    if program.obstacle in (Obstacle.NONE, Obstacle.NOT_A_PROGRAM):  # exec has the better error
        return None
    return f"{name} {describe_obstacle(program.obstacle)}"


def _departure_sentence(departed: DepartedPrograms) -> str:
    programs = name_programs(departed.first, departed.total)
    return f"A part of {programs} ran natively, because {_REASONS[departed.reason]}."


def _escape_sentence(count: int) -> str:
    return f"Programs were started without the C library's exec functions ({count:,} in all)."


def _vfork_sentence(count: int) -> str:
    return f"Children that were made without the C library's vfork ran natively ({count:,} in all)."


class TranslatedSource(ExactSource):
    name = "translated"
    capabilities = Capabilities(Evidence.MODEL_COUNTS, emulates=True, needs_preload=True)

    def __init__(self, request: SourceRequest) -> None:
        super().__init__(request)
        refuse_instrumented(self.command_name)
        if reason := why_not_translated(self.command_name):
            raise SourceUnavailable(
                f"the translated source cannot be used, because {reason}; "
                "--source emulated runs the program under QEMU"
            )

    def prepare(
        self, program: str, argv: Sequence[str], environment: dict[str, str], cleanup: ExitStack
    ) -> PreparedCommand:
        # Code built with `hwcount cc` must not find the arena, or its accesses would count twice.
        self._channel, path = start_translator(environment.pop(arena.VARIABLE), cleanup)
        environment[TRANSLATOR_VARIABLE] = path
        return PreparedCommand(program, argv, Preloading(program, environment, cleanup))

    def _amount_unseen(self, user_seconds: float | None) -> str:
        if not user_seconds:
            return "The translator did not see all of the run."
        unseen = max(user_seconds - self._channel.seen_seconds(), 0)
        return (
            f"The translator did not see about {unseen:.2f} s of the run's {user_seconds:.2f} s of "
            "user time."
        )

    def doubts_about(self, unseen: Unseen) -> list[Doubt]:
        sentences = [_departure_sentence(each) for each in self._channel.departures()]
        sentences += [f"It could not enter {describe_missed(each)}." for each in unseen.missed]
        # The launch log has most of these too, with better reasons.
        if unseen.escapes and not unseen.missed:
            sentences.append(_escape_sentence(unseen.escapes))
        if vforks := self._channel.direct_vforks():
            sentences.append(_vfork_sentence(vforks))
        if not sentences:
            return []
        is_hidden = any(each.obstacle is Obstacle.PID_NAMESPACE for each in unseen.missed)
        message = " ".join([self._amount_unseen(unseen.user_seconds), *sentences])
        return [Doubt(Cause.PID_NAMESPACE if is_hidden else Cause.UNSEEN_CODE, message)]

    def check_empty_run(self, name: str) -> None:
        raise SourceUnavailable(
            f"{name} never loaded the translator's library. It may be set-uid, or have failed to "
            "start."
        )

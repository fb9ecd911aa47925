"""Whether a program can run translated, and what the translator missed of it."""

import platform
from collections.abc import Sequence

from hwcount._util.interpreter import FREE_THREADED
from hwcount.kernel.libraries import library_path
from hwcount.kernel.process.programs import MissedPrograms, Obstacle, Program
from hwcount.kernel.process.targets import find_program
from hwcount.kernel.shared.translator_channel import Channel, DepartedPrograms, Departure
from hwcount.launch.preload import describe_missed, describe_obstacle, name_programs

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


def describe_departure(departure: Departure) -> str:
    """Returns a reason that completes "because ..."."""
    return _REASONS[departure]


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


def unseen_sentences(channel: Channel, missed: Sequence[MissedPrograms], escapes: int) -> list[str]:
    """Returns a sentence for each part of a command that ran natively."""
    sentences = [_departure_sentence(each) for each in channel.departures()]
    sentences += [f"It could not enter {describe_missed(each)}." for each in missed]
    # The launch log has most of these too, with better reasons.
    if escapes and not missed:
        sentences.append(_escape_sentence(escapes))
    if vforks := channel.direct_vforks():
        sentences.append(_vfork_sentence(vforks))
    return sentences

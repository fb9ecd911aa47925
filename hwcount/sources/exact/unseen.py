"""What the model did not see of a run."""

import signal
from collections.abc import Sequence

from hwcount.cache_model.compiler import RUNTIME
from hwcount.cache_model.emulator import ILLEGAL_INSTRUCTION
from hwcount.data.doubts import Cause, Doubt
from hwcount.elf.linkage import libraries_of
from hwcount.kernel.process.programs import MissedPrograms, Obstacle, Program
from hwcount.kernel.shared.arena import Gaps
from hwcount.launch.preload import WITHOUT_FILES, explained


def doubts_from(gaps: Gaps) -> list[Doubt]:
    doubts = []
    if gaps.filled_bytes:
        message = (
            f"Counting stopped early, because the counts filled their {gaps.filled_bytes >> 20:,} "
            "MiB. They may take 64 GiB, or at most `ulimit -f` and a quarter of `ulimit -v`. Raise "
            "the limit, or give the program a smaller input."
        )
        doubts.append(Doubt(Cause.DROPPED, message))
    if gaps.memory_refused:
        message = (
            "A process ran uncounted for some or all of its time, because the system refused "
            "memory to the model. Raise `ulimit -v` or `ulimit -d`, or give the program a smaller "
            "input."
        )
        doubts.append(Doubt(Cause.DROPPED, message))
    if gaps.escapes:
        message = (
            f"Programs that it started left the emulator, and were not seen: {gaps.escapes}. Give "
            "hwcount such a program itself, or use `--source timer`, which follows them."
        )
        doubts.append(Doubt(Cause.UNSEEN_CODE, message))
    return doubts


def not_emulated(program: Program) -> Doubt:
    why = (
        "it has a sanitizer" if program.sanitized else "it is not a 64-bit program for this machine"
    )
    message = f"{program.path} ran outside the emulator, and was not seen, because {why}."
    return Doubt(Cause.UNSEEN_CODE, message)


def out_of_reach(programs: Sequence[MissedPrograms]) -> list[Doubt]:
    """Code built with `hwcount cc` counts nothing unless it can open the arena."""
    return [
        Doubt(
            Cause.PID_NAMESPACE if missed.obstacle is Obstacle.PID_NAMESPACE else Cause.UNSEEN_CODE,
            f"The exact source cannot reach {explained(missed)}.",
        )
        for missed in programs
        if missed.obstacle in WITHOUT_FILES
    ]


def notes_on_feed(source: str, program: str, status: int | None) -> list[str]:
    if source == "compiled":
        note = (
            "Only code built with `hwcount cc` is seen, and of other code only its copies, fills "
            "and pthread locks."
        )
        if others := [n for n in libraries_of(program) if not n.startswith((RUNTIME, "ld-"))]:
            note += f" The program also uses {', '.join(others)}."
        return [note]
    return [ILLEGAL_INSTRUCTION] if status == 128 + signal.SIGILL else []

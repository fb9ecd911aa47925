"""The compiled feed: a program that was built with `hwcount cc` reports its own accesses."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from hwcount.cache_model.compiler import RUNTIME
from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.data.doubts import Cause, Doubt
from hwcount.elf.linkage import libraries_of
from hwcount.errors import SourceUnavailable
from hwcount.kernel.process.programs import MissedPrograms, Obstacle
from hwcount.launch.preload import WITHOUT_FILES, Preloading, describe_missed
from hwcount.sources.exact.runner import ExactSource, PreparedCommand, is_instrumented


def _unreached_doubt(missed: MissedPrograms) -> Doubt:
    message = f"The exact source cannot reach {describe_missed(missed)}."
    if missed.obstacle is Obstacle.PID_NAMESPACE:
        return Doubt(Cause.PID_NAMESPACE, message)
    return Doubt(Cause.UNSEEN_CODE, message)


def _is_file_of(library: str, path: Path) -> bool:
    """Returns whether a mapped file is the library that a program asks for by this name.

    The kernel gives the path with its links followed, as in libz.so.1.3 for libz.so.1.
    """
    return f"{path.name}.".startswith(f"{library}.") or path.with_name(library).resolve() == path


def _is_rebuilt(library: str, mapped_files: set[str]) -> bool:
    for path in sorted(mapped_files):
        if _is_file_of(library, Path(path)):
            return any(name.startswith(RUNTIME) for name in libraries_of(path))
    return False


def _unseen_libraries(program: str, mapped_files: set[str]) -> list[str]:
    """Returns the program's libraries, apart from those that were built with `hwcount cc`."""
    libraries = [name for name in libraries_of(program) if not name.startswith((RUNTIME, "ld-"))]
    return [name for name in libraries if not _is_rebuilt(name, mapped_files)]


class CompiledSource(ExactSource):
    name = "compiled"
    capabilities = Capabilities(Evidence.MODEL_COUNTS, reports_by_calls=True)

    def prepare(
        self, program: str, argv: Sequence[str], environment: dict[str, str], cleanup: ExitStack
    ) -> PreparedCommand:
        return PreparedCommand(program, argv, Preloading(program, environment, cleanup))

    def doubts_about(self, missed: Sequence[MissedPrograms]) -> list[Doubt]:
        # Code built with `hwcount cc` counts nothing unless it can open the arena.
        return [_unreached_doubt(one) for one in missed if one.obstacle in WITHOUT_FILES]

    def check_empty_run(self, name: str) -> None:
        if not is_instrumented(name):
            raise SourceUnavailable(
                f"{name} ran no code that was built with `hwcount cc`; --source exact emulates it"
            )

    def notes_on(self, program: str, status: int | None, mapped_files: set[str]) -> list[str]:
        note = (
            "Only code built with `hwcount cc` is seen in full. Of other code, only memory copies, "
            "fills and pthread locks are seen."
        )
        if others := _unseen_libraries(program, mapped_files):
            note += f" The program also uses {', '.join(others)}."
        return [note]

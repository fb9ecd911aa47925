"""The compiled feed: a program that was built with `hwcount cc` reports its own accesses."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from hwcount.cache_model.compiler import RUNTIME
from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.data.doubts import Cause, Doubt
from hwcount.elf.linkage import find_library, linkage_of, mentions_symbol
from hwcount.errors import SourceUnavailable
from hwcount.kernel.process.programs import MissedPrograms, Obstacle
from hwcount.launch.preload import WITHOUT_FILES, Preloading, describe_missed
from hwcount.sources.exact.runner import ExactSource, PreparedCommand, Unseen, is_instrumented

_FIRST_HOOK = "__tsan_init"  # every instrumented object file calls it


def _unreached_doubt(missed: MissedPrograms) -> Doubt:
    message = f"The exact source cannot reach {describe_missed(missed)}."
    if missed.obstacle is Obstacle.PID_NAMESPACE:
        return Doubt(Cause.PID_NAMESPACE, message)
    return Doubt(Cause.UNSEEN_CODE, message)


def _reports_accesses(path: str) -> bool:
    """Returns whether a file has code that `hwcount cc` compiled, whatever linked it."""
    return not Path(path).name.startswith(RUNTIME) and mentions_symbol(path, _FIRST_HOOK)


def _unseen_libraries(files: Sequence[str], library_path: str) -> list[str]:
    """Returns the plain libraries that the instrumented ones among these files are linked to.

    A plain file is passed over, since it may be only the shell that started the program.
    """
    seen = {path: linkage_of(path) for path in files if _reports_accesses(path)}
    # The kernel gives a path with its links followed, so only the soname may match what was asked.
    seen_names = {Path(path).name for path in seen} | {one.soname for one in seen.values()}
    unseen = []
    for user in seen.values():
        for library in user.needed:
            name = Path(library).name
            if name in seen_names or name in unseen or name.startswith((RUNTIME, "ld-")):
                continue
            # A library whose code never ran is not among the files.
            path = find_library(library, user, library_path)
            if not (path and _reports_accesses(path)):
                unseen.append(name)
    return unseen


class CompiledSource(ExactSource):
    name = "compiled"
    capabilities = Capabilities(Evidence.MODEL_COUNTS, reports_by_calls=True)
    _library_path = ""  # the command's LD_LIBRARY_PATH

    def prepare(
        self, program: str, argv: Sequence[str], environment: dict[str, str], cleanup: ExitStack
    ) -> PreparedCommand:
        self._library_path = environment.get("LD_LIBRARY_PATH", "")
        return PreparedCommand(program, argv, Preloading(program, environment, cleanup))

    def doubts_about(self, unseen: Unseen) -> list[Doubt]:
        # Code built with `hwcount cc` counts nothing unless it can open the arena.
        return [_unreached_doubt(one) for one in unseen.missed if one.obstacle in WITHOUT_FILES]

    def check_empty_run(self, name: str) -> None:
        if not is_instrumented(name):
            raise SourceUnavailable(
                f"{name} ran no code that was built with `hwcount cc`; "
                "--source exact needs no such build"
            )

    def notes_on(self, program: str, status: int | None, mapped_files: set[str]) -> list[str]:
        note = (
            "Only code built with `hwcount cc` is seen in full. Of other code, only memory copies, "
            "fills and pthread locks are seen."
        )
        if others := _unseen_libraries([program, *sorted(mapped_files)], self._library_path):
            note += f" The program also uses {', '.join(others)}."
        return [note]

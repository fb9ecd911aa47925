"""The compiled feed: a program that was built with `hwcount cc` reports its own accesses."""

from collections.abc import Sequence
from contextlib import ExitStack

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

    def notes_on(self, program: str, status: int | None) -> list[str]:
        note = (
            "Only code built with `hwcount cc` is seen in full. Of other code, only memory copies, "
            "fills and pthread locks are seen."
        )
        others = [name for name in libraries_of(program) if not name.startswith((RUNTIME, "ld-"))]
        if others:
            note += f" The program also uses {', '.join(others)}."
        return [note]

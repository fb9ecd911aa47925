"""The translated feed: an unchanged x86-64 program runs as a copy that checks each access."""

from collections.abc import Sequence
from contextlib import ExitStack

from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.data.doubts import Cause, Doubt
from hwcount.errors import SourceUnavailable
from hwcount.kernel.process.programs import TRANSLATOR_VARIABLE, Obstacle
from hwcount.kernel.shared import arena
from hwcount.launch.preload import Preloading
from hwcount.launch.translated import unseen_sentences, why_not_translated
from hwcount.sources.base import SourceRequest
from hwcount.sources.exact.runner import ExactSource, PreparedCommand, Unseen, refuse_instrumented
from hwcount.translation.process import start_translator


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
        sentences = unseen_sentences(self._channel, unseen.missed, unseen.escapes)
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

"""The ways to run a command under the counting model."""

from contextlib import ExitStack
from typing import Protocol

from hwcount.counting.backends.base import PendingCommand
from hwcount.counting.model.emulated_feed import EmulatedFeed, why_not_emulated
from hwcount.kernel.process.programs import COUNTING_VARIABLE, TRANSLATOR_VARIABLE
from hwcount.kernel.shared import signal_ring
from hwcount.kernel.shared.ledger import Ledger
from hwcount.launch.preload import PreloadedLibraries
from hwcount.launch.translated import unseen_sentences, why_not_translated
from hwcount.translation.process import start_translator


class Feed(Protocol):
    """Its methods are called once the command has ended."""

    def unseen(self, escapes: int) -> list[str]:
        """Returns a sentence for each part of the run that is not in the counts."""

    def notes(self, status: int | None) -> list[str]: ...


class TranslatedFeed:
    def __init__(self, command: PendingCommand, ledger: Ledger, cleanup: ExitStack) -> None:
        environment = command.environment
        self._channel, environment[COUNTING_VARIABLE] = start_translator(ledger.path, cleanup)
        self._libraries = PreloadedLibraries(command.program, environment, cleanup)

    def unseen(self, escapes: int) -> list[str]:
        sentences = unseen_sentences(self._channel, self._libraries.missed(), escapes)
        return (
            [" ".join(["The model did not see all of the run.", *sentences])] if sentences else []
        )

    def notes(self, status: int | None) -> list[str]:
        return []


def why_not_modelled(name: str) -> str | None:
    """Returns why the command with this first word cannot run under the model, or None."""
    reason = why_not_translated(name)
    if not reason or not (obstacle := why_not_emulated(name, reason)):
        return None
    return f"the command cannot be modelled, because {obstacle}"


def start_feed(command: PendingCommand, ledger: Ledger, cleanup: ExitStack) -> Feed:
    """Changes the command so that its counts reach the ledger."""
    # With one of these, the libraries of an outer `hwcount sharing` would be loaded instead.
    for variable in (TRANSLATOR_VARIABLE, COUNTING_VARIABLE, signal_ring.VARIABLE):
        command.environment.pop(variable, None)
    if reason := why_not_translated(command.argv[0]):
        return EmulatedFeed(command, ledger, cleanup, reason)
    return TranslatedFeed(command, ledger, cleanup)

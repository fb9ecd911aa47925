"""What the sharing of one run and that of a whole job have in common."""

from abc import ABC, abstractmethod
from functools import cached_property
from io import StringIO
from typing import TYPE_CHECKING

from rich.console import Console, RenderableType

from hwcount.analysis.results import Finding, Summary, Verdict
from hwcount.reports.text import heading

if TYPE_CHECKING:
    import pandas as pd


class Report(ABC):
    """Printing it gives the terminal report."""

    _summary: Summary

    @property
    def verdict(self) -> Verdict:
        return self._summary.verdict

    @property
    def findings(self) -> list[Finding]:
        return self._summary.findings

    @property
    def notes(self) -> list[str]:
        return self._summary.notes

    @property
    def source(self) -> str:
        return self._summary.source

    @property
    def total(self) -> int:
        return self._summary.total

    @property
    def lost(self) -> int:
        return self._summary.lost

    @property
    def coverage(self) -> float | None:
        return self._summary.coverage

    @property
    def status(self) -> int | None:
        return self._summary.status

    @cached_property
    def instructions(self) -> "pd.DataFrame":
        """Each sampled instruction, with its counts of false and true sharing."""
        from hwcount.reports.frames import instruction_frame

        return instruction_frame(self._summary)

    @abstractmethod
    def __rich__(self) -> RenderableType: ...

    def to_text(self, width: int = 100, brief: bool = False) -> str:
        """The terminal report, without colour. A brief one is only the verdict and the run."""
        text = StringIO()
        console = Console(file=text, width=width, color_system=None, force_jupyter=False)
        console.print(heading(self._summary) if brief else self)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    def __repr__(self) -> str:
        return self.to_text()

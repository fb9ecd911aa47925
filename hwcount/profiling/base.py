"""What the sharing of one run and that of a whole job have in common."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import RenderableType

from hwcount._util.outputs import replacing
from hwcount.analysis.compare.acceptance import entries_to_add
from hwcount.analysis.results import BaselineResult, Finding, Risk, Summary, Verdict
from hwcount.data.doubts import Doubt
from hwcount.reports.folded import folded_text
from hwcount.reports.showing import as_plain_text, in_notebook
from hwcount.reports.text import heading
from hwcount.storage.baseline_file import add_entries, entries_so_far

if TYPE_CHECKING:
    import pandas as pd


class ProfileBase(ABC):
    """The base of Profile and JobProfile. Printing one gives the terminal report."""

    _summary: Summary

    @property
    def verdict(self) -> Verdict:
        return self._summary.verdict

    @property
    def findings(self) -> list[Finding]:
        return self._summary.findings

    @property
    def risks(self) -> list[Risk]:
        """The data that is clean only by luck. It has no part in the verdict."""
        return self._summary.risks

    @property
    def baseline(self) -> BaselineResult | None:
        """If a baseline was given: its `file`, the ids that are `unmatched`, and the `verdict`
        without the accepted findings."""
        return self._summary.baseline

    @property
    def notes(self) -> list[str]:
        return self._summary.notes

    @property
    def doubts(self) -> list[Doubt]:
        """Why sharing may have been missed. Each has a `cause` and a `message`."""
        return self._summary.doubts

    @property
    def source(self) -> str:
        return self._summary.source

    @property
    def total(self) -> int | None:
        return self._summary.total

    @property
    def not_measured(self) -> str | None:
        """Why `total` is None and the tables are empty, if the chosen part was not measured."""
        return self._summary.not_measured

    @property
    def thread_names(self) -> dict[int, str]:
        """The last name of each thread whose name is known, by its tid."""
        return self._summary.thread_names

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
        from hwcount.reports.frames import instruction_frame, qualified

        return qualified(instruction_frame(self._summary), self._summary)

    @cached_property
    def waiting(self) -> "pd.DataFrame":
        """Each place at which threads wait. Its `attrs` have the figures of the whole, such as
        `useful`, and `not_measured` says why if there are none."""
        from hwcount.reports.frames import waiting_frame

        return waiting_frame(self._summary)

    @abstractmethod
    def __rich__(self) -> RenderableType: ...

    @abstractmethod
    def to_html(self, path: str | os.PathLike[str] | None = None) -> str: ...

    def to_text(self, width: int = 100, brief: bool = False) -> str:
        """Returns the terminal report, without colour. A brief one is only its opening."""
        return as_plain_text(heading(self._summary, brief=True) if brief else self, width)

    def to_patch(self, path: str | os.PathLike[str] | None = None) -> str:
        """Returns the fixes as a diff that `patch -p1` applies in the current folder. Its heading
        says why any finding has none. It is also written to `path`, if given."""
        from hwcount.reports.patch import make_patch

        patch = make_patch(self._summary)
        if path is not None:
            with replacing(Path(path)) as file:
                file.write(patch.content)
        return patch.text

    def write_baseline(self, path: str | os.PathLike[str]) -> list[str]:
        """Makes the file accept every finding, and returns the ids that it added.

        All that the file already holds is kept.
        """
        entries = entries_to_add(self.findings, entries_so_far(Path(path)))
        add_entries(Path(path), entries)
        return [entry.id for entry in entries]

    @abstractmethod
    def _folded_counts(self) -> Counter[str]: ...

    def to_folded(self, path: str | os.PathLike[str] | None = None) -> str:
        """Returns folded stacks for flame graphs. They are also written to `path`, if given."""
        text = folded_text(self._folded_counts())
        if path is not None:
            with replacing(Path(path)) as file:
                file.write(text.encode())
        return text

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str | None:
        return in_notebook(self.to_html(), self.to_text())

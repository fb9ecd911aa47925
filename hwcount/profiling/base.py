"""What the sharing of one run and that of a whole job have in common."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from functools import cached_property
from html import escape
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console, RenderableType

from hwcount._util.outputs import replacing
from hwcount.analysis.results import Finding, Risk, Summary, Verdict
from hwcount.data.doubts import Doubt
from hwcount.reports.folded import folded_text
from hwcount.reports.text import heading

if TYPE_CHECKING:
    import pandas as pd

_FRAME_STYLE = "width: 100%; height: 40em; border: 1px solid #8884; resize: vertical"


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
        text = StringIO()
        console = Console(file=text, width=width, color_system=None, force_jupyter=False)
        console.print(heading(self._summary, brief=True) if brief else self)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    def to_patch(self, path: str | os.PathLike[str] | None = None) -> str:
        """Returns the fixes as a diff that `patch -p1` applies in the current folder. Its heading
        says why any finding has none. It is also written to `path`, if given."""
        from hwcount.reports.patch import make_patch

        patch = make_patch(self._summary)
        if path is not None:
            with replacing(Path(path)) as file:
                file.write(patch.content)
        return patch.text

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
        # The frame keeps the page's scripts and styles away from the notebook. The text is for
        # viewers that drop frames, as Jupyter does in a notebook that is not trusted.
        return (
            f'<iframe sandbox="allow-scripts" title="hwcount report" style="{_FRAME_STYLE}" '
            f'srcdoc="{escape(self.to_html())}"></iframe>'
            f"<details><summary>As text</summary><pre>{escape(self.to_text())}</pre></details>"
        )

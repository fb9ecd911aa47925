"""The result of a sharing run."""

import os
from functools import cached_property
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from rich.console import Console, RenderableType

from hwcount.analysis.results import Finding, Verdict
from hwcount.analysis.summary import Options, analyse
from hwcount.errors import UsageError
from hwcount.progress import Progress
from hwcount.recording.file import write_recording
from hwcount.recording.model import Recording
from hwcount.reports.document import to_document
from hwcount.reports.text import render

if TYPE_CHECKING:
    import pandas as pd


class Profile:
    """What `hwcount.sharing` and `hwcount.load` return. Printing it gives the terminal report."""

    def __init__(self, recording: Recording, options: Options, progress: Progress) -> None:
        self._hold(recording, options, progress)

    def _hold(self, recording: Recording, options: Options, progress: Progress) -> None:
        self._recording, self._options = recording, options
        self._summary, self._classes = analyse(recording, options, progress)
        for name, member in vars(Profile).items():
            if isinstance(member, cached_property):
                vars(self).pop(name, None)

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

    @cached_property
    def samples(self) -> "pd.DataFrame":
        """Each sample, with the access that it is charged to, if any."""
        from hwcount.reports.frames import sample_frame

        return sample_frame(self._recording, self._classes)

    @cached_property
    def thread_matrix(self) -> "pd.DataFrame":
        """By tid: the sharing misses, or samples, that a row's writes caused in a column's."""
        from hwcount.reports.frames import matrix_frame

        return matrix_frame(self._summary.thread_matrix)

    @property
    def contention_rate(self) -> float | None:
        """Sharing misses and invalidations for each access. Only the exact source knows it."""
        return self._summary.misses.contention_rate if self._summary.misses else None

    def name(self, label: str, buffer: Any) -> None:
        """In a `with` block: report an array, or any other buffer, under this name."""
        raise UsageError("buffers are named inside `with hwcount.sharing() as profile:`")

    def __enter__(self) -> Self:
        raise UsageError(
            "this profile is complete; `with` goes with hwcount.sharing() and no command"
        )

    def __exit__(self, *_: object) -> None:
        pass

    def to_dict(self) -> dict[str, Any]:
        """What `--json` writes."""
        return to_document(self._summary)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a recording, for `hwcount.load` and `hwcount report`."""
        write_recording(self._recording, Path(path))

    def __rich__(self) -> RenderableType:
        return render(self._summary, self._recording.catalogue.sources)

    def to_text(self, width: int = 100) -> str:
        """The terminal report, without colour."""
        text = StringIO()
        Console(file=text, width=width, color_system=None, force_jupyter=False).print(self)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    def __repr__(self) -> str:
        return self.to_text()

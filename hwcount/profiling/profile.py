"""The result of a sharing run."""

import os
from collections.abc import Iterable
from functools import cached_property
from html import escape
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from rich.console import Console, RenderableType

from hwcount.analysis import filters
from hwcount.analysis.annotation import annotate
from hwcount.analysis.grouping import group
from hwcount.analysis.results import Finding, Verdict
from hwcount.analysis.summary import summarise
from hwcount.analysis.timeline import Timeline, timeline
from hwcount.analysis.views import View
from hwcount.errors import UsageError
from hwcount.outputs import replacing
from hwcount.recording.file import write_recording
from hwcount.reports.document import to_document
from hwcount.reports.tables import annotation_text, grouping_text
from hwcount.reports.text import heading, render

if TYPE_CHECKING:
    import pandas as pd

_FRAME_STYLE = "width: 100%; height: 40em; border: 1px solid #8884; resize: vertical"


class Profile:
    """What `hwcount.sharing` and `hwcount.load` return. Printing it gives the terminal report."""

    def __init__(self, view: View) -> None:
        self._hold(view)

    def _hold(self, view: View) -> None:
        self._view, self._summary = view, summarise(view)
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

        return sample_frame(self._view.recording, self._view.classes)

    @cached_property
    def thread_matrix(self) -> "pd.DataFrame":
        """By tid: the sharing misses, or samples, that a row's writes caused in a column's."""
        from hwcount.reports.frames import matrix_frame

        return matrix_frame(self._summary.thread_matrix)

    @cached_property
    def _timeline(self) -> Timeline:
        return timeline(self._view)

    @cached_property
    def timeline(self) -> "pd.DataFrame":
        """The cache lines of each access class in each slot of time. From samples, a line's class
        is a lower bound."""
        from hwcount.reports.frames import timeline_frame

        return timeline_frame(self._timeline.bands)

    def filter(
        self,
        *,
        function: str | Iterable[str] | None = None,
        thread: int | Iterable[int] | None = None,
        object: str | Iterable[str] | None = None,
        address: int | str | tuple[int | str, int | str] | None = None,
        cache_line: int | str | None = None,
        time: tuple[float | None, float | None] | None = None,
    ) -> "Profile":
        """The part of the run that meets all of these. Names may have * and ?. A pair is a start
        and an end; times are in seconds."""
        view = self._view
        for narrow, wanted in (
            (filters.by_function, function),
            (filters.by_thread, thread),
            (filters.by_object, object),
            (filters.by_address, address),
            (filters.by_cache_line, cache_line),
            (filters.by_time, time),
        ):
            view = view if wanted is None else narrow(view, wanted)
        return self if view is self._view else Profile(view)

    def by(self, key: str) -> "pd.DataFrame":
        """Totals for each "function", "line", "instruction", "thread", "object", "field",
        "address", "cache_line", "page" or "node", the most contended first."""
        from hwcount.reports.frames import grouping_frame

        return grouping_frame(group(self._view, key))

    def annotate(self, functions: int = 5) -> str:
        """The source and disassembly of the most contended functions, with counts and fields."""
        return annotation_text(annotate(self._view, functions), self.source)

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

    def __exit__(self, *_: Any) -> None:
        pass

    def to_dict(self, by: str | None = None) -> dict[str, Any]:
        """What `--json` writes, or `--json` with `--by`."""
        document = to_document(self._summary, self._timeline.bands)
        if by is not None:
            grouping = group(self._view, by)
            document["by"] = {"key": grouping.key, "rows": grouping.rows}
        return document

    def to_table(self, by: str, rows: int = 40) -> str:
        """The top of `by`, as `--by` prints it."""
        return grouping_text(group(self._view, by, rows))

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """A page that needs no network. It is also written to `path`."""
        from hwcount.reports.page import render_page

        page = render_page(self._view, self._summary, self._timeline)
        if path is not None:
            with replacing(Path(path)) as file:
                file.write(page.encode(errors="replace"))
        return page

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole run, whatever the filters, for `hwcount.load` and `hwcount report`."""
        write_recording(self._view.whole.recording, Path(path))

    def __rich__(self) -> RenderableType:
        return render(self._summary, self._view.recording.catalogue.sources)

    def to_text(self, width: int = 100, brief: bool = False) -> str:
        """The terminal report, without colour. A brief one is only the verdict and the run."""
        text = StringIO()
        console = Console(file=text, width=width, color_system=None, force_jupyter=False)
        console.print(heading(self._summary) if brief else self)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str | None:
        """The page's scripts and styles cannot reach the notebook. The text is for viewers that
        drop frames, as Jupyter does in a notebook that is not trusted."""
        return (
            f'<iframe sandbox="allow-scripts" title="hwcount report" style="{_FRAME_STYLE}" '
            f'srcdoc="{escape(self.to_html())}"></iframe>'
            f"<details><summary>As text</summary><pre>{escape(self.to_text())}</pre></details>"
        )

"""The result of a sharing run."""

import inspect
import os
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from rich.console import RenderableType

from hwcount._util.outputs import replacing
from hwcount.analysis.explore import filters
from hwcount.analysis.explore.annotation import annotate
from hwcount.analysis.explore.grouping import group
from hwcount.analysis.explore.timeline import Timeline, timeline
from hwcount.analysis.summary import summarise
from hwcount.analysis.views import View
from hwcount.errors import UsageError
from hwcount.profiling.base import ProfileBase
from hwcount.reports.document import grouping_document, to_document
from hwcount.reports.folded import folded_counts
from hwcount.reports.tables import MAX_ROWS, annotation_text, grouping_text, not_measured_text
from hwcount.reports.text import render
from hwcount.storage.recording_file import write_recording

if TYPE_CHECKING:
    import pandas as pd


class Profile(ProfileBase):
    """What `hwcount.sharing` and `hwcount.load` return."""

    def __init__(self, view: View) -> None:
        self._set_view(view)

    def _set_view(self, view: View) -> None:
        self._view = view
        self._summary = summarise(view)
        # A `with` block that is entered again must not keep the tables of its last run.
        for name, member in inspect.getmembers_static(Profile):
            if isinstance(member, cached_property):
                vars(self).pop(name, None)

    def _estimated(self, *line_use_columns: str) -> tuple[str, ...]:
        return line_use_columns if self._view.evidence.estimates_line_uses else ()

    @cached_property
    def samples(self) -> "pd.DataFrame":
        """Each sample, with the access that it is charged to, if any. From the exact source,
        `reads` and `writes` are estimates."""
        from hwcount.reports.frames import qualified, sample_frame

        frame = sample_frame(self._view.recording, self._view.classes)
        return qualified(frame, self._summary, self._estimated("reads", "writes"))

    @cached_property
    def thread_matrix(self) -> "pd.DataFrame":
        """The sharing misses, or samples, that each row's thread caused in each column's thread.
        Both are labelled by tid."""
        from hwcount.reports.frames import matrix_frame, qualified

        return qualified(matrix_frame(self._summary.thread_matrix), self._summary)

    @cached_property
    def _timeline(self) -> Timeline:
        return timeline(self._view)

    @cached_property
    def timeline(self) -> "pd.DataFrame":
        """The cache lines of each access class in each slot of time. From samples, a line's class
        is a lower bound. From the exact source, `accesses` is an estimate."""
        from hwcount.reports.frames import qualified, timeline_frame

        frame = timeline_frame(self._timeline.bands)
        return qualified(frame, self._summary, self._estimated("accesses"))

    def filter(
        self,
        *,
        function: str | Iterable[str] | None = None,
        thread: int | Iterable[int] | None = None,
        object: str | Iterable[str] | None = None,
        address: int | str | tuple[int | str, int | str] | None = None,
        cache_line: int | str | None = None,
        region: str | Iterable[str] | None = None,
        time: tuple[float | None, float | None] | None = None,
    ) -> "Profile":
        """Returns the part of the run that meets all of these conditions.

        Names may have * and ?. A pair is a start and an end. Times are in seconds.
        """
        view = self._view
        for narrow, wanted in (
            (filters.by_function, function),
            (filters.by_thread, thread),
            (filters.by_object, object),
            (filters.by_address, address),
            (filters.by_cache_line, cache_line),
            (filters.by_region, region),
            (filters.by_time, time),
        ):
            if wanted is not None:
                view = narrow(view, wanted)
        return self if view is self._view else Profile(view)

    def by(self, key: str) -> "pd.DataFrame":
        """Returns totals for each "function", "line", "instruction", "thread", "caller", "object",
        "field", "address", "cache_line", "page" or "node", the most contended first. Rows with
        equal sharing are in the order of their other misses."""
        from hwcount.reports.frames import grouping_frame, qualified

        return qualified(grouping_frame(group(self._view, key)), self._summary)

    def annotate(self, functions: int = 5) -> str:
        """Returns the source and disassembly of the most contended functions, with counts and
        fields."""
        if self.not_measured:
            return not_measured_text(self.not_measured)
        return annotation_text(annotate(self._view, functions), self.source)

    @property
    def contention_rate(self) -> float | None:
        """Sharing misses and invalidations for each access. Only the exact source knows it."""
        return self._summary.misses.contention_rate if self._summary.misses else None

    def name(self, label: str, buffer: Any) -> None:
        """Reports an array, or any other buffer, under this name. It is for `with` blocks."""
        raise UsageError("buffers are named inside `with hwcount.sharing() as profile:`")

    def __enter__(self) -> Self:
        raise UsageError(
            "this profile is complete; `with` goes with hwcount.sharing() and no command"
        )

    def __exit__(self, *_: Any) -> None:
        pass

    def to_dict(self, by: str | None = None) -> dict[str, Any]:
        """Returns what `--json` writes, or `--json` with `--by`."""
        document = to_document(self._summary, self._timeline.bands)
        if by is not None:
            document["by"] = grouping_document(group(self._view, by))
        return document

    def to_table(self, by: str, rows: int = MAX_ROWS) -> str:
        """Returns the top rows of `by`, as `--by` prints it."""
        grouping = group(self._view, by, rows)
        if self.not_measured:
            return not_measured_text(self.not_measured)
        return grouping_text(grouping)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Returns a page that needs no network. It is also written to `path`, if given."""
        from hwcount.reports.page import render_page

        page = render_page(self._view, self._summary, self._timeline)
        if path is not None:
            with replacing(Path(path)) as file:
                file.write(page.encode(errors="replace"))
        return page

    def _folded_counts(self) -> Counter[str]:
        return folded_counts(self._view)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the whole run, whatever the filters, for `hwcount.load` and `hwcount report`."""
        write_recording(self._view.whole.recording, Path(path))

    def __rich__(self) -> RenderableType:
        return render(self._summary, self._view.recording.catalogue.sources)

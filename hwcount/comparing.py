"""`hwcount.diff`, which says what changed between two runs."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
from rich.console import RenderableType

from hwcount._util.outputs import replacing
from hwcount._util.progress import Progress, silent
from hwcount.analysis.compare.acceptance import with_baseline
from hwcount.analysis.compare.changes import Change, Changes, CountChange, FindingChange, WaitChange
from hwcount.analysis.compare.count_changes import compare_counts
from hwcount.analysis.compare.measured_run import MeasuredRun, add_ranks, measure
from hwcount.analysis.compare.sharing_changes import compare_sharing
from hwcount.counting.api.regions import Regions
from hwcount.counting.counts import Counts
from hwcount.counting.tally import Tally
from hwcount.data.baseline import Baseline
from hwcount.defaults import MIN_SHARE, TOLERANCE
from hwcount.errors import UsageError
from hwcount.jobs.profile import JobProfile
from hwcount.profiling.api import load
from hwcount.profiling.profile import Profile
from hwcount.reports.diff.markdown import render_markdown
from hwcount.reports.diff.outline import outline_of
from hwcount.reports.diff.text import render
from hwcount.reports.document import SCHEMA
from hwcount.reports.showing import as_plain_text, in_notebook
from hwcount.storage.baseline_file import read_baseline

FilePath: TypeAlias = str | os.PathLike[str]
Comparable: TypeAlias = FilePath | Profile | JobProfile | Counts | Regions


def _written(text: str, path: FilePath | None) -> str:
    if path is not None:
        with replacing(Path(path)) as file:
            file.write(text.encode(errors="replace"))
    return text


class Diff:
    """What `hwcount.diff` returns. Printing it gives the terminal report."""

    def __init__(self, changes: Changes) -> None:
        self._changes = changes

    @property
    def findings(self) -> list[FindingChange]:
        """Each finding of either run, the worst change first."""
        return self._changes.findings

    @property
    def waits(self) -> list[WaitChange]:
        return self._changes.waits

    @property
    def events(self) -> list[CountChange]:
        return self._changes.events

    @property
    def regions(self) -> list[CountChange]:
        """Each event in each region."""
        return self._changes.regions

    @property
    def functions(self) -> list[CountChange]:
        """The modelled counts that changed in each function, if both runs kept them."""
        return self._changes.functions

    @property
    def notes(self) -> list[str]:
        return self._changes.notes

    @property
    def changes(self) -> set[Change]:
        """The kinds of change that `--fail-on` sees, such as {"fixed", "same"}."""
        return set(self._changes.checked)

    def to_dict(self) -> dict[str, Any]:
        """Returns what `--json` writes."""
        return {"schema": SCHEMA, **msgspec.to_builtins(self._changes)}

    def to_text(self, width: int = 100) -> str:
        return as_plain_text(self, width)

    def to_markdown(self, path: FilePath | None = None) -> str:
        """Returns Markdown for a pull request. It is also written to `path`, if given."""
        return _written(render_markdown(outline_of(self._changes)), path)

    def to_html(self, path: FilePath | None = None) -> str:
        """Returns a page that needs no network. It is also written to `path`, if given."""
        from hwcount.reports.diff.page import render_page

        return _written(render_page(outline_of(self._changes)), path)

    def __rich__(self) -> RenderableType:
        return render(outline_of(self._changes))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return in_notebook(self.to_html(), self.to_text())


def _measured(run: object, options: dict[str, Any]) -> MeasuredRun | Tally:
    if isinstance(run, str | os.PathLike):
        run = load(run, **options)
    if isinstance(run, Counts):
        return run._tally
    if isinstance(run, Regions):
        return run._tally(run._store.totals())
    if isinstance(run, Profile):
        return measure(run._view, run._summary)
    if isinstance(run, JobProfile):
        ranks = (run._reopen(rank.file) for rank in run.ranks)
        return add_ranks([measure(rank._view, rank._summary) for rank in ranks], run._summary)
    raise UsageError(
        "diff takes a recording's path, a profile, counts or regions; "
        f"it cannot take {type(run).__name__}"
    )


def _compare_with_baseline(
    before: MeasuredRun, after: MeasuredRun, tolerance: float, baseline: Baseline | None
) -> Changes:
    summary = with_baseline(after.summary, baseline)
    changes = compare_sharing(before, replace(after, summary=summary), tolerance)
    notes_on_baseline = summary.notes[len(after.summary.notes) :]
    return replace(changes, notes=changes.notes + notes_on_baseline)


def _note_on_commands(changes: Changes) -> list[str]:
    before, after = changes.before.command or [], changes.after.command or []
    if before[1:] == after[1:]:
        return []
    return ["The commands have different arguments. Costs compare only if both do the same work."]


def diff(
    before: Comparable,
    after: Comparable,
    *,
    tolerance: float = TOLERANCE,
    baseline: FilePath | None = None,
    min_share: float = MIN_SHARE,
    line_size: int | None = None,
    progress: Progress = silent,
) -> Diff:
    """Compare two sharing runs, or two runs' counts. Each is a result or a recording's path.

    A change of no more than `tolerance` is none. The later run's findings that `baseline` lists are
    marked as accepted. `min_share` and `line_size` are for reading files, as in `load`.
    """
    if not 0 <= tolerance < math.inf:
        raise UsageError(f"the tolerance must be 0 or more, such as 0.02 for 2%, not {tolerance:g}")
    accepted = read_baseline(baseline)
    options = {"min_share": min_share, "line_size": line_size, "progress": progress}
    earlier, later = _measured(before, options), _measured(after, options)
    if isinstance(earlier, MeasuredRun) and isinstance(later, MeasuredRun):
        changes = _compare_with_baseline(earlier, later, tolerance, accepted)
    elif isinstance(earlier, Tally) and isinstance(later, Tally):
        if accepted:
            raise UsageError("a baseline lists findings of sharing, and these runs have counts")
        changes = compare_counts(earlier, later, tolerance)
    else:
        counted, other = (
            ("earlier", "later") if isinstance(earlier, Tally) else ("later", "earlier")
        )
        raise UsageError(
            f"these runs cannot be compared: the {counted} has counts, from `hwcount stat`, but "
            f"the {other} is from `hwcount sharing`"
        )
    return Diff(replace(changes, notes=_note_on_commands(changes) + changes.notes))

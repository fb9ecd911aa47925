"""Reading a job's recordings, one at a time."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, cast

from hwcount._util.progress import Progress, silent
from hwcount.analysis.compare.ranks import Rank
from hwcount.analysis.options import Options
from hwcount.analysis.results import Summary
from hwcount.counting.counts import Counts
from hwcount.counting.tally import Tally
from hwcount.data.code import SourceFile
from hwcount.data.run import Run
from hwcount.defaults import MIN_SHARE
from hwcount.errors import RecordingError, UsageError
from hwcount.jobs.counts import JobCounts
from hwcount.jobs.profile import JobProfile
from hwcount.jobs.programs import Programs
from hwcount.profiling.api import load
from hwcount.profiling.profile import Profile
from hwcount.storage.baseline_file import read_baseline


def _kind_of_result(result: Summary | Tally) -> str:
    """Returns what a file has, in words. Only the files of one kind can be added up."""
    return "counts" if isinstance(result, Tally) else f"{result.source} {result.unit}"


class _JobReader:
    """Keeps only each rank's result, so that a job needs the memory of one recording."""

    def __init__(self, narrow: Callable[[Profile], Profile], options: dict[str, Any]) -> None:
        self._narrow = narrow
        self._options = options
        self.parts: list[tuple[Rank, Any]] = []  # each has a Summary or a Tally
        self.sources: dict[str, SourceFile] = {}
        self.unreadable: dict[str, str] = {}
        self.programs = Programs()

    def read(self, file: str, position: int) -> None:
        try:
            run, result = self._load(file)
        except RecordingError as error:
            self.unreadable[file] = f"Left out: {error}."
        except UsageError as error:
            self.unreadable[file] = f"Left out: {file}: {error}."
        else:
            number = position if run.rank is None else run.rank
            self.parts.append((Rank(number, run.host, file, run.status, run.seconds), result))

    def _load(self, file: str) -> tuple[Run | Tally, Summary | Tally]:
        # A finding that is minor in this rank may be a large one in another.
        loaded = load(file, min_share=0, **self._options)
        if isinstance(loaded, Counts):
            self.programs.add_command(file, loaded._tally.command, loaded._tally.rank)
            return loaded._tally, loaded._tally
        summary = self._narrow(loaded)._summary
        catalogue = loaded._view.recording.catalogue
        self.programs.add_command(file, catalogue.run.command, catalogue.run.rank)
        self.programs.add_code(file, catalogue)
        for name, source in catalogue.sources.items():
            self.sources.setdefault(name, replace(source, lines={})).lines.update(source.lines)
        return catalogue.run, summary

    def keep_commonest_kind(self) -> None:
        kinds = {rank.file: _kind_of_result(result) for rank, result in self.parts}
        usual, _ = Counter(kinds.values()).most_common(1)[0]
        for file, kind in kinds.items():
            if kind != usual:
                self.unreadable[file] = (
                    f"Left out: {file} has {kind}, but the other files have {usual}."
                )
        self.parts = [(rank, result) for rank, result in self.parts if kinds[rank.file] == usual]


def merge(
    paths: Iterable[str | os.PathLike[str]],
    *,
    min_share: float = MIN_SHARE,
    narrow: Callable[[Profile], Profile] = lambda profile: profile,
    progress: Progress = silent,
    **options: Any,
) -> JobProfile | JobCounts:
    """Returns one result from the recordings of a job's ranks.

    A file that cannot be read, or is not of the commonest kind, is left out and named in
    `unreadable`. `narrow` may filter each rank's profile. Other keywords are those of `load`.
    """
    Options(min_share)  # raises if it is out of range
    accepted = read_baseline(options.pop("baseline", None))  # it is for the job, not for each rank
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    files = list(dict.fromkeys(os.fspath(path) for path in paths))

    reader = _JobReader(narrow, options)
    for position, file in enumerate(files):
        progress("Reading the recordings", position / len(files))
        reader.read(file, position)
    if not reader.parts:
        cause = next(iter(reader.unreadable.values()), "None was given.")
        raise RecordingError(f"there is no recording to merge. {cause}")
    reader.keep_commonest_kind()

    parts = sorted(reader.parts, key=lambda part: part[0].rank)
    _, first_result = parts[0]
    warning = reader.programs.warning()
    if isinstance(first_result, Tally):
        return JobCounts(parts, reader.unreadable, warning)

    def reopen(file: str) -> Profile:
        return narrow(cast(Profile, load(file, min_share=min_share, **options)))

    return JobProfile(
        parts, reader.sources, min_share, reader.unreadable, reopen, accepted, warning
    )

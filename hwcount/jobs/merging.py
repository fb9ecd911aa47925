"""Reading a job's recordings, one at a time."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, cast

from hwcount._util.progress import Progress, silent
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
from hwcount.jobs.ranks import Rank
from hwcount.profiling.api import load
from hwcount.profiling.profile import Profile


def _kind(result: Summary | Tally) -> str:
    return "counts" if isinstance(result, Tally) else f"{result.source} {result.unit}"


def _add_sources(sources: dict[str, SourceFile], profile: Profile) -> None:
    for file, own in profile._view.recording.catalogue.sources.items():
        sources.setdefault(file, replace(own, lines={})).lines.update(own.lines)


def merge(
    paths: Iterable[str | os.PathLike[str]],
    *,
    min_share: float = MIN_SHARE,
    narrow: Callable[[Profile], Profile] = lambda profile: profile,
    progress: Progress = silent,
    **options: Any,
) -> JobProfile | JobCounts:
    """One result from the recordings of a job's ranks. A file that cannot be read, or is not of the
    commonest kind, is left out and named in `unreadable`. `narrow` may filter each rank's profile;
    other keywords are `load`'s."""
    Options(min_share)
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    files = list(dict.fromkeys(os.fspath(path) for path in paths))
    parts: list[tuple[Rank, Any]] = []
    sources: dict[str, SourceFile] = {}
    unreadable: dict[str, str] = {}
    for number, file in enumerate(files):
        progress("Reading the recordings", number / len(files))
        try:
            loaded = load(file, min_share=0, **options)
            if isinstance(loaded, Counts):
                run: Tally | Run = loaded._tally
                result: Tally | Summary = loaded._tally
            else:
                run, result = loaded._view.recording.catalogue.run, narrow(loaded)._summary
                _add_sources(sources, loaded)
        except RecordingError as error:
            unreadable[file] = f"Left out: {error}."
        except UsageError as error:
            unreadable[file] = f"Left out: {file}: {error}."
        else:
            place = number if run.rank is None else run.rank
            parts.append((Rank(place, run.host, file, run.status, run.seconds), result))
    if not parts:
        cause = next(iter(unreadable.values()), "None was given.")
        raise RecordingError(f"there is no recording to merge. {cause}")
    ((usual, _),) = Counter(_kind(result) for _, result in parts).most_common(1)
    for rank, result in parts:
        if (kind := _kind(result)) != usual:
            unreadable[rank.file] = f"Left out: {rank.file} has {kind}, and the others {usual}."
    parts = sorted((p for p in parts if p[0].file not in unreadable), key=lambda p: p[0].rank)
    if usual == "counts":
        return JobCounts(parts, unreadable)

    def reopen(file: str) -> Profile:
        return narrow(cast(Profile, load(file, min_share=min_share, **options)))

    return JobProfile(parts, sources, min_share, unreadable, reopen)

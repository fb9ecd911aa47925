"""Making a profile, of a run or from a file."""

import math
import os
from dataclasses import replace
from pathlib import Path

from hwcount.analysis.summary import Options
from hwcount.container import reading
from hwcount.counting import file as counts_file
from hwcount.counting.counts import Counts
from hwcount.defaults import FREQUENCY, MIN_SHARE, SOURCES
from hwcount.errors import UsageError
from hwcount.kernel.targets import CommandLine, command_words
from hwcount.profiling.profile import Profile
from hwcount.progress import Progress, silent
from hwcount.recording.file import read_recording
from hwcount.recording.naming import record
from hwcount.sources.timer import sample_command, sample_process


def sharing(
    command: CommandLine | None = None,
    *,
    pid: int | None = None,
    duration: float | None = None,
    source: str = "auto",
    frequency: int = FREQUENCY,
    line_size: int | None = None,
    min_share: float = MIN_SHARE,
    no_source_text: bool = False,
    progress: Progress = silent,
) -> Profile:
    """Run `command`, or watch the process `pid`, and find the cache lines its threads fight over.

    A command is a list of words, or one program's path; no shell reads it. It inherits this
    process's streams and environment. If it fails, that is in `Profile.status`, not an error.
    A process is watched until it ends, for `duration` seconds, or until Ctrl-C.
    """
    options = Options(min_share, line_size)
    if source not in SOURCES:
        raise UsageError(f"the source must be one of {', '.join(SOURCES)}, not {source!r}")
    if duration is not None and (pid is None or not 0 < duration < math.inf):
        raise UsageError("a duration is a positive number of seconds, and goes with a process id")
    if command is not None and pid is None:
        capture = sample_command(command_words(command), frequency, progress)
    elif command is None and pid is not None and pid > 0:
        capture = sample_process(pid, duration, frequency, progress)
    else:
        raise UsageError("give either a command to run or the id of a running process")
    capture = replace(
        capture, run=replace(capture.run, line_size=line_size or capture.run.line_size)
    )
    recording = record(capture, not no_source_text, progress)
    del capture  # as large as the recording
    return Profile(recording, options, progress)


def load(
    path: str | os.PathLike[str],
    *,
    line_size: int | None = None,
    min_share: float = MIN_SHARE,
    no_source_text: bool = False,
    progress: Progress = silent,
) -> Profile | Counts:
    """Open a recording: a Profile from `hwcount sharing -o`, or Counts from `hwcount stat -o`."""
    options = Options(min_share, line_size)
    progress("Reading the recording", None)
    with reading(Path(path)) as archive:
        if counts_file.MEMBER in archive.namelist():
            return Counts(counts_file.read_tally(archive))
        recording = read_recording(archive, Path(path))
    if no_source_text:
        recording = replace(recording, catalogue=replace(recording.catalogue, sources={}))
    return Profile(recording, options, progress)

"""Making a profile, of a run or from a file."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from hwcount._util.progress import Progress, silent
from hwcount._util.saving import Saver
from hwcount.analysis.classified import classify_recording
from hwcount.analysis.options import Options
from hwcount.analysis.verdict.speedups import WHY_NONE_FOR_TRUE_SHARING
from hwcount.counting import file as counts_file
from hwcount.counting.counts import Counts
from hwcount.data.recording import Recording
from hwcount.defaults import DOMINANT_SHARE, FEW_THREADS, MIN_SHARE
from hwcount.errors import RecordingError, UsageError
from hwcount.kernel.process.interrupts import Interrupts
from hwcount.kernel.process.limits import explain_shortages
from hwcount.kernel.process.targets import CommandLine, check_target
from hwcount.process_map.capture import Capture, with_line_size
from hwcount.profiling.block import BlockProfile
from hwcount.profiling.confirm import make_confirm_runs
from hwcount.profiling.naming import Naming
from hwcount.profiling.profile import Profile
from hwcount.sources.base import Launch, Source, SourceRequest
from hwcount.sources.choose import choose_confirm_source, choose_source
from hwcount.sources.perf_data.reading import is_perf_data, read_perf_data
from hwcount.storage.baseline_file import read_baseline
from hwcount.storage.container import reading
from hwcount.storage.recording_file import read_recording, write_recording
from hwcount.storage.schema import COUNTS_MEMBER
from hwcount.symbols.symbolize import symbolize


@explain_shortages()
def sharing(
    command: CommandLine | None = None,
    *,
    pid: int | None = None,
    duration: float | None = None,
    source: str = "auto",
    frequency: int | None = None,
    min_latency: int | None = None,
    cache: str | None = None,
    line_size: int | None = None,
    confirm: bool = False,
    min_share: float = MIN_SHARE,
    slot: float | None = None,
    few_threads: int = FEW_THREADS,
    dominant_share: float = DOMINANT_SHARE,
    no_source_text: bool = False,
    baseline: str | os.PathLike[str] | None = None,
    symbols_only: bool = False,
    environment: Mapping[str, str] | None = None,
    streams: Sequence[int] = (),
    timeout: float | None = None,
    output: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
) -> Profile:
    """Run `command`, or watch the process `pid`, and find the cache lines its threads fight over.

    A command is a list of words, or one program's path; no shell reads it. It inherits this
    process's streams and environment. If it fails, that is in `Profile.status`, not an error.
    A process is watched until it ends, for `duration` seconds, or until Ctrl-C. With neither, the
    result is a context manager that samples this process.

    `confirm` runs the command several times more, to fill in each finding's `speedup`.
    `symbols_only` is quicker for a command or a pid, and gives no lines, fields or disassembly.
    `baseline` is a TOML file of the findings to mark as accepted.

    `environment` and `streams` (three file descriptors) replace those that a command inherits.
    After `timeout` seconds its process group is killed, and that is an error.

    The run is saved to `output` before it is judged. Ctrl-C and SIGTERM wait until it is.
    """
    options = Options(
        min_share, line_size, slot, few_threads, dominant_share, read_baseline(baseline)
    )
    in_block = command is None and pid is None and duration is None
    argv = None if in_block else check_target(command, pid, duration)
    launch = Launch(argv, environment, streams, timeout) if argv else None
    has_launch_options = environment is not None or bool(streams) or timeout is not None
    if confirm and not launch:
        raise UsageError("confirming runs the program again, so it needs a command")
    if has_launch_options and (confirm or not launch):
        raise UsageError("an environment, streams and a timeout go with one run of a command")
    if in_block and output is not None:
        raise UsageError("a `with` block has no output; call the profile's `save` after it")
    saver = Saver(output)

    request = SourceRequest(source, argv, pid, frequency, min_latency, cache, line_size)
    chosen = choose_source(request)
    if confirm and chosen.capabilities.reports_by_calls:
        raise UsageError("confirming times the program, so it needs one built without `hwcount cc`")
    if in_block:
        return BlockProfile(chosen, options, not no_source_text, progress)

    with ExitStack() as cleanup:
        interrupts = cleanup.enter_context(closing(Interrupts(until_closed=output is not None)))
        naming = Naming(chosen, launch, pid, symbols_only, cleanup)
        capture = _measure(chosen, naming.launch, pid, duration, progress, interrupts)
        capture = with_line_size(capture, line_size)
        recording = naming.recording(capture, not no_source_text, progress)
        del capture  # as large as the recording
        saver.save(partial(write_recording, recording), final=not confirm)

    profile = _analyse(recording, options, progress)
    if confirm:
        if profile.verdict == "false_sharing":
            profile = _analyse(_with_confirm_runs(recording, request, progress), options, progress)
        elif profile.verdict == "true_sharing":
            profile = _analyse(_with_note(recording, WHY_NONE_FOR_TRUE_SHARING), options, progress)
        saver.save(profile.save)
    return saver.checked(profile)


def _measure(
    source: Source,
    launch: Launch | None,
    pid: int | None,
    duration: float | None,
    progress: Progress,
    interrupts: Interrupts,
) -> Capture:
    if launch:
        return source.run(launch, progress, interrupts)
    assert pid is not None
    return source.attach(pid, duration, progress, interrupts)


def _analyse(recording: Recording, options: Options, progress: Progress) -> Profile:
    return Profile(classify_recording(recording, options, progress))


def _with_note(recording: Recording, note: str) -> Recording:
    run = recording.catalogue.run
    catalogue = replace(recording.catalogue, run=replace(run, notes=[note, *run.notes]))
    return replace(recording, catalogue=catalogue)


def _with_confirm_runs(
    recording: Recording, request: SourceRequest, progress: Progress
) -> Recording:
    assert request.command is not None
    runs = make_confirm_runs(request.command, choose_confirm_source(request), recording, progress)
    return replace(recording, catalogue=replace(recording.catalogue, confirm_runs=runs))


def _first_bytes(path: Path) -> bytes:
    try:
        if path.is_fifo() or path.is_char_device():
            raise RecordingError(f"{path} is not a regular file; save the recording to one first")
        with path.open("rb") as file:
            return file.read(8)
    except OSError as error:
        raise RecordingError(f"cannot read {path}: {error.strerror}") from error


def load(
    path: str | os.PathLike[str],
    *,
    binaries: str | os.PathLike[str] | None = None,
    line_size: int | None = None,
    min_share: float = MIN_SHARE,
    slot: float | None = None,
    few_threads: int = FEW_THREADS,
    dominant_share: float = DOMINANT_SHARE,
    no_source_text: bool = False,
    baseline: str | os.PathLike[str] | None = None,
    progress: Progress = silent,
) -> Profile | Counts:
    """Open a Profile from `hwcount sharing -o`, `perf c2c record` or `perf mem record`, or Counts
    from `hwcount stat -o`. `binaries` is a folder in which to look for a perf.data's programs."""
    options = Options(
        min_share, line_size, slot, few_threads, dominant_share, read_baseline(baseline)
    )
    progress("Reading the recording", None)
    path = Path(path)
    if is_perf_data(_first_bytes(path)):
        capture = read_perf_data(path, None if binaries is None else Path(binaries), progress)
        return _analyse(symbolize(capture, not no_source_text, progress), options, progress)
    with reading(path) as archive:
        if COUNTS_MEMBER in archive.namelist():
            return Counts(counts_file.read_tally(archive))
        recording = read_recording(archive, path)
    if no_source_text:
        recording = replace(recording, catalogue=replace(recording.catalogue, sources={}))
    return _analyse(recording, options, progress)

"""Making up for, or doubting, what the hardware's events did not see.

An event's "running part" is the share of the time for which it had a counter.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hwcount.data.doubts import Cause, Doubt
from hwcount.data.run import Run
from hwcount.kernel.perf.attr import Attr, EventKey
from hwcount.process_map.capture import Capture
from hwcount.sources.live.sampler import Sampler

_WHOLE_PART = 0.95  # not 1, because events are not enabled at quite the same moment
_MIN_TRUSTED_PART = 0.25
_NOTABLE_SECONDS = 0.05  # of user time, in which any program loads and stores
# The next three are what the analysis asks of the timer's samples, so that both sources agree.
_MIN_CLEAN_WATCHED_PART = 0.5
# The kernel's account of user time is only as fine as its tick. It also includes the moments
# before the events start, and hwcount's own thread in a `with` block.
_SLACK_SECONDS = 0.03
_SLACK_PART = 0.8


def period_scales(
    attrs: Sequence[Attr], sampler: Sampler, running_parts: Mapping[EventKey, float]
) -> list[float]:
    """Returns, for each event, the factor from its samples' periods to the true count."""
    scales = []
    for attr in attrs:
        scale = sampler.undercounts.get(attr.code, 1)
        part = running_parts.get(attr.code, 1)
        if 0 < part < _WHOLE_PART:
            scale /= part
        scales.append(scale)
    return scales


def with_multiplexing(run: Run, running_parts: Mapping[EventKey, float]) -> Run:
    """Returns the run with a note, or a doubt, if an event had to share its counter."""
    part = min(running_parts.values(), default=1)
    if part >= _WHOLE_PART:
        return run
    message = (
        f"An event had a counter for only {part:.0%} of the time, because other events or the NMI "
        "watchdog needed it. Totals are scaled up from that part, so they are estimates."
    )
    if part >= _MIN_TRUSTED_PART:
        return replace(run, notes=[*run.notes, message])
    return replace(run, doubts=[*run.doubts, Doubt(Cause.LOW_COVERAGE, message)])


def with_unwatched_time(run: Run, watched_seconds: float) -> Run:
    """Returns the run with a note, or a doubt, if the program worked without its events.

    The watched time includes time in the kernel, so the true gap may be larger.
    """
    user_seconds = run.user_seconds or 0
    if watched_seconds + _SLACK_SECONDS >= _SLACK_PART * user_seconds:
        return run
    part = watched_seconds / user_seconds
    message = (
        f"At least {user_seconds - watched_seconds:.2f} s of the program's user time "
        f"({1 - part:.0%}) was not sampled. The kernel drops the events of a set-uid or set-gid "
        "program, and there are none on CPUs outside the cpuset in which the program began."
    )
    run = replace(run, watched_part=part)
    if part >= _MIN_CLEAN_WATCHED_PART:
        return replace(run, notes=[*run.notes, message])
    return replace(run, doubts=[*run.doubts, Doubt(Cause.LOW_COVERAGE, message)])


def with_silence_explained(capture: Capture) -> Capture:
    """Returns the capture with a doubt if the program worked and still gave no samples."""
    run = capture.run
    if len(capture.samples) or (run.user_seconds or 0) < _NOTABLE_SECONDS:
        return capture
    message = (
        f"The hardware's events opened, but gave no samples in {run.user_seconds:.2f} s of user "
        "time. Try `--source timer`."
    )
    doubts = [Doubt(Cause.LOW_COVERAGE, message), *run.doubts]
    return replace(capture, run=replace(run, doubts=doubts))

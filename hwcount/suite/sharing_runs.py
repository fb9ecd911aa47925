"""A sharing source's verdict on a program."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import hwcount
from hwcount.analysis.classify.thresholds import CLEAN_SAMPLES
from hwcount.sources.live.sampler import permitted
from hwcount.suite import runs
from hwcount.suite.catalogue import Kernel
from hwcount.suite.measuring import kernel_command
from hwcount.suite.placement import Team
from hwcount.suite.results import SharingVerdict

_EXACT = ("compiled", "translated", "emulated")
_TIMER_HERTZ = 10_000
# How long each source needs, in CPU time.
# The signal source samples only at the kernel's tick, most often 250 Hz.
_CPU_SECONDS = {"hardware": 0.4, "timer": 0.12, "signal": 1.05}
_EXACT_SECONDS = 0.06  # each visit to the region must hold whole slots
_MAX_LENGTHENING_FACTOR = 4


def sharing_of(
    command: Sequence[str],
    source: str,
    team: Team,
    timeout: float,
    region: str | None = None,
    **options: Any,
) -> SharingVerdict:
    """Profiles a command. Whatever goes wrong becomes the reason for a missing verdict."""
    measure = partial(hwcount.sharing, command, source=source, no_source_text=True, **options)
    try:
        whole_run, _ = runs.run(measure, team, timeout)
        profile = whole_run.filter(region=region)
    except runs.RunFailure as failure:
        return SharingVerdict(source, None, reason=f"when profiled, {failure}")
    except hwcount.Error as error:
        return SharingVerdict(source, None, reason=str(error))
    objects = [finding.object for finding in profile.findings]
    names = [one.name or one.allocated_at or one.storage for one in objects]
    reason = profile.notes[0] if profile.verdict == "inconclusive" else None
    samples = None if profile.source in _EXACT else profile.total
    return SharingVerdict(
        profile.source,
        profile.verdict,
        objects=names,
        samples=samples,
        reason=reason,
        waiting=profile._summary.waiting,
    )


def kernel_sharing(
    kernel: Kernel,
    twin: Literal["kernel", "control"],
    program: Path,
    source: str,
    team: Team,
    timeout: float,
) -> SharingVerdict:
    def attempt(seconds: float) -> SharingVerdict:
        command = kernel_command(program, twin, seconds)
        frequency = permitted(_TIMER_HERTZ) if source == "timer" else None
        return sharing_of(
            command, source, team, timeout, f"{twin}.*", frequency=frequency, symbols_only=True
        )

    seconds = _EXACT_SECONDS
    if source not in _EXACT:
        seconds = max(seconds, _CPU_SECONDS.get(source, _CPU_SECONDS["signal"]) / team.threads)
    if kernel.sign == "spread" and twin == "kernel":  # its threads are idle a third of the time
        seconds *= 1.6
    found = attempt(seconds)
    if found.verdict == "inconclusive" and found.samples and found.samples < CLEAN_SAMPLES:
        factor = min(1.2 * CLEAN_SAMPLES / found.samples, _MAX_LENGTHENING_FACTOR)
        found = attempt(seconds * factor)
    elif found.verdict == "inconclusive" and source in _EXACT:
        # A hypervisor may run the threads of so short a run in turns.
        found = attempt(seconds * _MAX_LENGTHENING_FACTOR)
    if twin == "control":
        return replace(found, expected="clean")
    if kernel.in_runtime and source == "compiled":
        return found  # nothing is expected, since the OpenMP library is not instrumented
    return replace(found, expected=kernel.sharing)

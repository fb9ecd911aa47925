"""The table of sources, and the choice among them. The later stages never go by its name."""

from collections.abc import Callable

from hwcount.errors import SourceUnavailable, UsageError
from hwcount.launch.translated import why_not_translated
from hwcount.sources.base import Source, SourceRequest
from hwcount.sources.exact.compiled import CompiledSource
from hwcount.sources.exact.emulated import EmulatedSource
from hwcount.sources.exact.runner import is_instrumented
from hwcount.sources.exact.translated import TranslatedSource
from hwcount.sources.live.hardware import hardware_source, tested_hardware_sampler
from hwcount.sources.live.hardware_events import NoHardwarePmu
from hwcount.sources.live.perf_source import PerfSource
from hwcount.sources.live.signal import SignalSource
from hwcount.sources.live.timer import timer_source, why_no_timer


def _best_source(request: SourceRequest) -> Source:
    """Returns the exact source if the request calls for it, and else the best one that samples."""
    if request.cache is not None or _is_rebuilt(request):
        return _best_exact_source(request)
    try:
        sampler = tested_hardware_sampler(request)
    except NoHardwarePmu:  # the usual case, and nothing that the user could mend
        return _best_clock_source(request)
    except SourceUnavailable as error:
        note = f"The timer source was used in place of the hardware source, because {error}."
        return _best_clock_source(request, note)
    return PerfSource(sampler, fallback=timer_source(request).sampler)


def _is_rebuilt(request: SourceRequest) -> bool:
    return request.command is not None and is_instrumented(request.command[0])


def _best_exact_source(request: SourceRequest) -> Source:
    if _is_rebuilt(request):
        return CompiledSource(request)
    reason = why_not_translated(request.command[0] if request.command else None)
    if reason is None:
        return TranslatedSource(request)
    return EmulatedSource(request, [f"The program ran under QEMU, because {reason}."])


def _best_clock_source(request: SourceRequest, *timer_notes: str) -> Source:
    """Returns the timer source with these notes, or the signal source if the timer is denied."""
    # The signal source cannot attach, so there the timer's own refusal is the best answer.
    denial = why_no_timer() if request.pid is None else None
    if denial is None:
        return timer_source(request, timer_notes)
    note = f"The signal source was used. The timer source would give more samples, but {denial}."
    return SignalSource(request, [note])


def _named_hardware_source(request: SourceRequest) -> Source:
    return hardware_source(request, kind=request.source)


# Each entry makes its source, or raises UsageError or SourceUnavailable.
SOURCE_TABLE: dict[str, Callable[[SourceRequest], Source]] = {
    "auto": _best_source,
    "hardware": hardware_source,
    "pebs": _named_hardware_source,
    "ibs": _named_hardware_source,
    "spe": _named_hardware_source,
    "timer": timer_source,
    "signal": SignalSource,
    "exact": _best_exact_source,
    "compiled": CompiledSource,
    "translated": TranslatedSource,
    "emulated": EmulatedSource,
}


def choose_source(request: SourceRequest) -> Source:
    names = list(SOURCE_TABLE)
    if request.source not in names:
        raise UsageError(f"the source must be one of {', '.join(names)}, not {request.source!r}")
    return SOURCE_TABLE[request.source](request)


def choose_confirm_source(request: SourceRequest) -> Source:
    """Returns the source for the runs of `--confirm`, whose samples must stand for CPU time."""
    at_default_rate = SourceRequest(command=request.command)
    if request.source == "signal":
        return SignalSource(at_default_rate)
    return _best_clock_source(at_default_rate)

"""What to open in order to sample an event."""

from contextlib import suppress
from dataclasses import dataclass, replace

from hwcount.counting.plan import probe_event
from hwcount.data.access_ops import WRITE
from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.errors import EventUnavailable, SourceUnavailable, UsageError
from hwcount.events.names import Event, Native, resolve
from hwcount.kernel.perf.attr import DUMMY, TYPE_SOFTWARE, Attr, Flag, Sample
from hwcount.kernel.perf.refusals import explain_refusal
from hwcount.sources.live import hardware_events, timer
from hwcount.sources.live.hardware_events import PmuGroup
from hwcount.sources.live.sampler import SIDEBAND, Sampler, checked_frequency, in_ring, permitted

_CLOCK_CODES = (0, 1)  # cpu-clock and task-clock
_MIN_CLOCK_PERIOD_NS = 10_000
_MAX_PRECISION = 3
# For these, stores are sampled as well, to show who writes to each line.
_LOAD_MISSES = ("L1_DCM", "L1_LDM", "HITM", "HITM_LOCAL", "HITM_REMOTE")


@dataclass(frozen=True)
class SamplingPlan:
    event: Event
    sampler: Sampler
    precision: int  # as precise_ip; 0 where a sample may land some instructions late
    with_stores: bool  # whether stores are sampled as well


def _check_period(period: int | None, frequency: int | None) -> None:
    if period is None:
        return
    if frequency is not None or not isinstance(period, int) or not 0 < period < 1 << 63:
        raise UsageError("give either a period, a positive whole number of events, or a frequency")


def _terms(event: Event) -> list[tuple[float, Native]]:
    """Returns each native event with its factor, for all kinds of core."""
    terms: list[tuple[float, Native]] = []
    for part in event.parts:
        terms += part
    return terms


def _resolve_for_sampling(name: str, kernel: bool) -> Event:
    event = probe_event(resolve(name, kernel, to_sample=True))
    if event.absent:
        raise EventUnavailable(f"{event.name} cannot be sampled: {event.absent}")
    terms = _terms(event)
    if any(factor != 1 for factor, _ in terms):
        raise EventUnavailable(
            f"{event.name} is {event.formula}, and only a plain sum can be sampled; sample a term"
        )
    return event


def _check_clock_period(event: Event, native: Native, period: int | None) -> None:
    """Refuses a period that the kernel would lengthen without saying so."""
    is_clock = native.attr.type == TYPE_SOFTWARE and native.attr.config in _CLOCK_CODES
    if is_clock and period and period < _MIN_CLOCK_PERIOD_NS:
        raise UsageError(f"the period of {event.name} must be at least {_MIN_CLOCK_PERIOD_NS:,} ns")


def _precision_limit(event: Event) -> int:
    """Returns the highest precision that leaves a counter for every event that is to be opened."""
    is_alone = event.name not in _LOAD_MISSES and all(len(part) == 1 for part in event.parts)
    return _MAX_PRECISION if is_alone else hardware_events.SHARED_PRECISION


def _most_precise_group(native: Native, attr: Attr, limit: int) -> PmuGroup:
    highest = min(int(native.pmu.read("caps/max_precise") or 0), limit)
    choices = ([hardware_events.with_precision(attr, level)] for level in range(highest, -1, -1))
    try:
        events = hardware_events.first_that_opens(choices, min(native.pmu.cpus, default=-1))
    except OSError as error:
        cause = explain_refusal(error, kernel_mode=not attr.flags & Flag.EXCLUDE_KERNEL)
        raise EventUnavailable(f"{native.name} cannot be sampled: {cause}") from error
    return PmuGroup(native.pmu, events)


def _precision_of(attr: Attr) -> int:
    return attr.flags // Flag.PRECISE % 4


def _store_groups(groups: list[PmuGroup], sample_type: int) -> list[PmuGroup]:
    """Returns a group that samples stores for each of these groups' PMUs, if all have one."""
    frequency = permitted(hardware_events.FREQUENCY)
    pmus = dict.fromkeys(group.pmu for group in groups)
    with suppress(OSError, ValueError, SourceUnavailable):
        return [
            PmuGroup(pmu, hardware_events.pebs_group(pmu, "mem-stores", frequency, sample_type))
            for pmu in pmus
        ]
    return []


def _make_sampler(groups: list[PmuGroup], stores: list[PmuGroup], sample_type: int) -> Sampler:
    sideband = [in_ring(DUMMY, sample_type, SIDEBAND)]

    def groups_on(cpu: int) -> list[list[Attr]]:
        served = [events for pmu, events in stores + groups if cpu in pmu.cpus or not pmu.cpus]
        return [sideband, *served]

    return Sampler(
        "pebs",
        Capabilities(Evidence.MEMORY_SAMPLES),
        groups_on,
        keeps_all=True,
        operations={group.events[-1].code: WRITE for group in stores},
    )


def plan_sampling(
    name: str, period: int | None, frequency: int | None, kernel: bool, wake_each_sample: bool
) -> SamplingPlan:
    _check_period(period, frequency)
    event = _resolve_for_sampling(name, kernel)
    rate = period or checked_frequency(frequency, timer.FREQUENCY)
    sample_type = hardware_events.memory_sample_type()
    flags = Flag.NONE
    # With a fixed period, asking for it in the sample would make a software event ignore it.
    if not period:
        sample_type |= Sample.PERIOD
        flags = Flag.FREQUENCY

    groups = []
    for _, native in _terms(event):
        _check_clock_period(event, native, period)
        attr = in_ring(native.attr, sample_type, flags)
        attr = replace(attr, period=rate, wakeup=wake_each_sample)
        groups.append(_most_precise_group(native, attr, _precision_limit(event)))
    precision = min(_precision_of(group.events[0]) for group in groups)

    stores = []
    if precision and event.name in _LOAD_MISSES:
        stores = _store_groups(groups, sample_type)
    return SamplingPlan(event, _make_sampler(groups, stores, sample_type), precision, bool(stores))

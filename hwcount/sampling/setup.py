"""What to open in order to sample an event."""

from contextlib import suppress
from dataclasses import dataclass, replace

from hwcount.counting.plan import is_accounted, probe_event
from hwcount.data.access_ops import WRITE
from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.errors import EventUnavailable, SourceUnavailable, UsageError
from hwcount.events.names import Event, Native, resolve
from hwcount.kernel.perf.attr import DUMMY, TYPE_SOFTWARE, Attr, Flag, Sample
from hwcount.kernel.perf.pmus import Pmu
from hwcount.kernel.perf.refusals import explain_refusal
from hwcount.sources.live import hardware, timer
from hwcount.sources.live.sampler import SIDEBAND, Sampler, checked_frequency, in_ring, permitted

_CLOCKS, _MIN_CLOCK_PERIOD = (0, 1), 10_000  # cpu-clock and task-clock; nanoseconds
_MAX_PRECISION = 3
_LOAD_MISSES = ("L1_DCM", "L1_LDM", "HITM", "HITM_LOCAL", "HITM_REMOTE")


@dataclass(frozen=True)
class Setup:
    event: Event
    sampler: Sampler
    precision: int  # as precise_ip; 0 where a sample may land some instructions late
    with_stores: bool  # sampled as well, to show who writes to each line


def _event(name: str, kernel: bool) -> Event:
    wanted = resolve(name, kernel, to_sample=True)
    event = probe_event(wanted)
    if event.absent:
        raise EventUnavailable(f"{event.name} cannot be sampled: {event.absent}")
    if any(factor != 1 for part in event.parts for factor, _ in part):
        raise EventUnavailable(
            f"{event.name} is {event.formula}, and only a plain sum can be sampled; sample a term"
        )
    # The kernel's accounts cannot be sampled: let the real event say why it does not open.
    return wanted if is_accounted(event.parts[0][0][1]) else event


def _most_precise(native: Native, attr: Attr, limit: int) -> list[Attr]:
    highest = min(int(native.pmu.read("caps/max_precise") or 0), limit)
    choices = ([hardware.with_precision(attr, level)] for level in range(highest, -1, -1))
    try:
        return hardware.first_that_opens(choices, min(native.pmu.cpus, default=-1))
    except OSError as error:
        cause = explain_refusal(error, None, not attr.flags & Flag.EXCLUDE_KERNEL)
        raise EventUnavailable(f"{native.name} cannot be sampled: {cause}") from error


def set_up(
    name: str, period: int | None, frequency: int | None, kernel: bool, prompt: bool
) -> Setup:
    """With `prompt`, each sample wakes the reader."""
    if period is not None and (
        frequency is not None or not isinstance(period, int) or not 0 < period < 1 << 63
    ):
        raise UsageError("give either a period, a positive whole number of events, or a frequency")
    event = _event(name, kernel)
    rate = period or checked_frequency(frequency, timer.FREQUENCY)
    # With a fixed period, asking for it in the sample would make a software event ignore it.
    sample_type = hardware.memory_sample_type() | Sample.PERIOD * (not period)
    is_alone = event.name not in _LOAD_MISSES and all(len(part) == 1 for part in event.parts)
    limit = _MAX_PRECISION if is_alone else hardware.SHARED_PRECISION
    groups: list[tuple[Pmu, list[Attr]]] = []
    for native in (native for part in event.parts for _, native in part):
        is_clock = native.attr.type == TYPE_SOFTWARE and native.attr.config in _CLOCKS
        if is_clock and period and period < _MIN_CLOCK_PERIOD:  # the kernel would not say
            raise UsageError(
                f"the period of {event.name} must be at least {_MIN_CLOCK_PERIOD:,} ns"
            )
        attr = in_ring(native.attr, sample_type, Flag.FREQUENCY * (not period))
        groups.append(
            (native.pmu, _most_precise(native, replace(attr, period=rate, wakeup=prompt), limit))
        )
    precision = min(group[0].flags // Flag.PRECISE % 4 for _, group in groups)
    stores = []
    if precision and event.name in _LOAD_MISSES:
        store_rate = permitted(hardware.FREQUENCY)
        with suppress(OSError, ValueError, SourceUnavailable):
            stores = [
                (pmu, hardware.pebs_group(pmu, "mem-stores", store_rate, sample_type))
                for pmu in dict(groups)
            ]
    sideband = [in_ring(DUMMY, sample_type, SIDEBAND)]

    def on_cpu(cpu: int) -> list[list[Attr]]:
        return [sideband, *(g for pmu, g in stores + groups if cpu in pmu.cpus or not pmu.cpus)]

    operations = {group[-1].code: WRITE for _, group in stores}
    sampler = Sampler(
        "pebs", Capabilities(Evidence.MEMORY_SAMPLES), on_cpu, keeps_all=True, operations=operations
    )
    return Setup(event, sampler, precision, bool(stores))

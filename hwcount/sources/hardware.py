"""The hardware source: the CPU samples loads and stores, with their exact addresses."""

import errno
from collections.abc import Iterable
from dataclasses import replace

from hwcount.errors import SourceUnavailable
from hwcount.events.host import core_kinds
from hwcount.kernel.event import DUMMY, Attr, Flag, Sample, refusal
from hwcount.kernel.pmus import Pmu, all_pmus, core_pmus
from hwcount.kernel.refusals import DENIALS, explain_refusal
from hwcount.sources.samplers import (
    SIDEBAND,
    USER_MODE,
    WHO_AND_WHEN,
    Sampler,
    checked_frequency,
    in_ring,
)
from hwcount.sources.timer import timer_attr

FREQUENCY = 4000
MIN_LATENCY = 30
_MEMORY = WHO_AND_WHEN | Sample.ADDR | Sample.DATA_SRC
# SPE counts operations, not time. Few pass the latency filter, so take this many for each second.
_SPE_OPERATIONS = 64_000_000
_SPE_TIMER_FREQUENCY = 97


def first_that_opens(choices: Iterable[list[Attr]], cpu: int) -> list[Attr]:
    """Raises the last one's OSError if none does."""
    for group in choices:
        if not (error := refusal(group, cpu)):
            return group
    assert error
    raise error


def with_precision(attr: Attr, level: int) -> Attr:
    return replace(attr, flags=attr.flags | level * Flag.PRECISE)


def memory_sample_type() -> int:
    """Kernels before 5.12 know only the plain weight."""
    newer = _MEMORY | Sample.WEIGHT_STRUCT
    return _MEMORY | Sample.WEIGHT if refusal([in_ring(DUMMY, newer)], -1) else newer


def _attr(pmu: Pmu, terms: str, flags: int, period: int, sample_type: int) -> Attr:
    config, config1, config2 = pmu.encode(terms)
    return in_ring(
        Attr(pmu.type, config, flags, period, config1=config1, config2=config2), sample_type
    )


def pebs_group(pmu: Pmu, terms: str, frequency: int, sample_type: int) -> list[Attr]:
    """At the highest precision that opens."""
    attr = _attr(pmu, terms, USER_MODE | Flag.FREQUENCY, frequency, sample_type)
    leaders = []
    # Golden Cove gives a load's data source only under this leader, whose own count means nothing.
    if terms.startswith("mem-loads") and "mem-loads-aux" in pmu.aliases():
        leaders = [_attr(pmu, "mem-loads-aux", USER_MODE, 0, sample_type)]
    choices = ([*leaders, with_precision(attr, level)] for level in (3, 2, 1))
    return first_that_opens(choices, min(pmu.cpus))


def _pebs(pmus: list[Pmu], frequency: int, min_latency: int) -> Sampler:
    sample_type = memory_sample_type()
    # Haswell and later take no threshold under 3.
    events = (f"mem-loads,ldlat={max(min_latency, 3)}", "mem-stores")
    groups = {
        pmu: [pebs_group(pmu, terms, frequency, sample_type) for terms in events] for pmu in pmus
    }
    sideband = [in_ring(DUMMY, sample_type, SIDEBAND)]
    return Sampler(
        "pebs",
        lambda cpu: [sideband, *(g for pmu, own in groups.items() if cpu in pmu.cpus for g in own)],
        knows=("latency", "hitm"),
    )


def ibs_knows(core: str) -> tuple[str, ...]:
    """Zen 3 does not say what state a line was in."""
    return ("latency",) if core == "zen3" else ("latency", "hitm")


def _ibs(pmu: Pmu, frequency: int) -> Sampler:
    # Without the software filter any exclude bit is refused. Kernel samples are dropped later.
    terms, modes = ("cnt_ctl,swfilt", USER_MODE) if "swfilt" in pmu.fields() else ("cnt_ctl", 0)
    sample_type = memory_sample_type()
    attr = _attr(pmu, terms, modes | Flag.FREQUENCY, frequency, sample_type)
    if error := refusal([attr], 0):
        cause = explain_refusal(error, None, kernel_mode=not modes)
        if error.errno == errno.EINVAL:
            cause = "before Linux 6.2 it cannot follow one process"
        raise SourceUnavailable(f"AMD IBS cannot be used: {cause}") from error
    groups = [[in_ring(DUMMY, sample_type, SIDEBAND)], [attr]]
    return Sampler("ibs", lambda cpu: groups, knows=ibs_knows(core_kinds()[0].core.name))


def _spe(pmu: Pmu, frequency: int, min_latency: int) -> Sampler:
    """SPE writes no sample records. A slow timer beside it shows which heap blocks are in use."""
    timer = timer_attr(_SPE_TIMER_FREQUENCY)
    terms = f"ts_enable,jitter,load_filter,store_filter,min_latency={min(min_latency, 4095)}"
    period = max(_SPE_OPERATIONS // frequency, int(pmu.read("caps/min_interval") or 0))
    attr = _attr(pmu, terms, USER_MODE, period, WHO_AND_WHEN)
    first_that_opens([[attr]], 0)
    return Sampler("spe", lambda cpu: [[attr], [timer]], knows=("latency", "peer"))


def hardware_sampler(frequency: int | None, min_latency: int | None) -> Sampler:
    frequency = checked_frequency(frequency, FREQUENCY)
    min_latency = MIN_LATENCY if min_latency is None else min_latency
    pmus = {pmu.name: pmu for pmu in all_pmus()}
    with_pebs = [pmu for pmu in core_pmus() if {"mem-loads", "mem-stores"} <= pmu.aliases().keys()]
    try:
        if "ibs_op" in pmus:
            return _ibs(pmus["ibs_op"], frequency)
        if "arm_spe_0" in pmus:
            return _spe(pmus["arm_spe_0"], frequency, min_latency)
        if with_pebs:
            return _pebs(with_pebs, frequency, min_latency)
    except OSError as error:
        cause = explain_refusal(error)
        if with_pebs and error.errno not in (*DENIALS, errno.EMFILE):
            cause = f"PEBS does not open, as in most VMs ({error.strerror})"
        raise SourceUnavailable(cause) from error
    lack = "its PMU offers no PEBS, IBS or SPE" if core_pmus() else "it has no hardware PMU"
    raise SourceUnavailable(f"this machine cannot sample data addresses: {lack}")

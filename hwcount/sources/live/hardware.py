"""The hardware source: the CPU samples loads and stores, with their exact addresses."""

import errno
from collections.abc import Iterable
from dataclasses import replace

from hwcount.data.access_ops import READ, WRITE
from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.errors import SourceUnavailable
from hwcount.events.host import core_kinds
from hwcount.kernel.host.topology import online_cpus
from hwcount.kernel.perf.attr import DUMMY, Attr, Flag, Sample, open_error
from hwcount.kernel.perf.pmus import Pmu, all_pmus, core_pmus
from hwcount.kernel.perf.refusals import DENIALS, explain_refusal
from hwcount.sources.live.sampler import (
    SIDEBAND,
    USER_MODE,
    WHO_AND_WHEN,
    Sampler,
    checked_frequency,
    in_ring,
)
from hwcount.sources.live.timer import timer_attr

FREQUENCY = 4000
MIN_LATENCY = 30
PEBS_CAPABILITIES = Capabilities(
    Evidence.MEMORY_SAMPLES, latency=True, hitm=True, undercounts_loads=True
)
SPE_CAPABILITIES = Capabilities(Evidence.MEMORY_SAMPLES, latency=True, peer=True)
_MEMORY = WHO_AND_WHEN | Sample.IDENTIFIER | Sample.ADDR | Sample.DATA_SRC
# Level 3 adds nothing to the address or the instruction. On Golden Cove and Gracemont it ties an
# event to counter 0, so that two such events take turns.
SHARED_PRECISION = 2
# SPE counts operations, not time. Few pass the latency filter, so take this many for each second.
_SPE_OPERATIONS = 64_000_000
_SPE_TIMER_FREQUENCY = 97
_IBS_HAS_NO_THRESHOLD = (
    "--min-latency was ignored, because IBS's latency filter would lose the transfers inside a "
    "core complex."
)


def first_that_opens(choices: Iterable[list[Attr]], cpu: int) -> list[Attr]:
    """Raises the last one's OSError if none does."""
    for group in choices:
        if not (error := open_error(group, cpu)):
            return group
    assert error
    raise error


def with_precision(attr: Attr, level: int) -> Attr:
    return replace(attr, flags=attr.flags | level * Flag.PRECISE)


def memory_sample_type() -> int:
    """Kernels before 5.12 know only the plain weight."""
    newer = _MEMORY | Sample.WEIGHT_STRUCT
    return _MEMORY | Sample.WEIGHT if open_error([in_ring(DUMMY, newer)], -1) else newer


def _attr(pmu: Pmu, terms: str, flags: int, period: int, sample_type: int) -> Attr:
    config, config1, config2 = pmu.encode(terms)
    return in_ring(
        Attr(pmu.type, config, flags, period, config1=config1, config2=config2), sample_type
    )


def pebs_group(pmu: Pmu, terms: str, frequency: int, sample_type: int) -> list[Attr]:
    """Returns the group at the highest precision that opens and leaves room for another."""
    if core_kinds()[0].shares_pmu:
        raise SourceUnavailable(
            "the kernel shows one PMU for two kinds of core, whose memory events differ"
        )
    attr = _attr(pmu, terms, USER_MODE | Flag.FREQUENCY, frequency, sample_type)
    leaders = []
    # Golden Cove gives a load's data source only under this leader, whose own count means nothing.
    if terms.startswith("mem-loads") and "mem-loads-aux" in pmu.aliases():
        leaders = [_attr(pmu, "mem-loads-aux", USER_MODE, 0, sample_type)]
    choices = ([*leaders, with_precision(attr, level)] for level in (SHARED_PRECISION, 1))
    return first_that_opens(choices, min(pmu.cpus))


def _unserved(pmus: list[Pmu]) -> frozenset[int]:
    return frozenset(online_cpus()).difference(*(pmu.supported_cpus() for pmu in pmus))


def _pebs(pmus: list[Pmu], frequency: int, min_latency: int) -> Sampler:
    sample_type = memory_sample_type() | Sample.PERIOD
    # Haswell and later take no threshold under 3.
    events = {READ: f"mem-loads,ldlat={max(min_latency, 3)}", WRITE: "mem-stores"}
    groups: list[tuple[Pmu, list[Attr]]] = []
    operations = {}
    for pmu in pmus:
        for operation, terms in events.items():
            group = pebs_group(pmu, terms, frequency, sample_type)
            groups.append((pmu, group))
            operations[group[-1].code] = operation
    sideband = [in_ring(DUMMY, sample_type, SIDEBAND)]
    return Sampler(
        "pebs",
        PEBS_CAPABILITIES,
        lambda cpu: [sideband, *(group for pmu, group in groups if cpu in pmu.cpus)],
        operations=operations,
        unsampled_cpus=_unserved(pmus),
    )


def ibs_capabilities(core: str) -> Capabilities:
    """Zen 3 does not say what state a line was in."""
    return Capabilities(Evidence.MEMORY_SAMPLES, latency=True, hitm=core != "zen3")


def _ibs(pmu: Pmu, frequency: int, min_latency: int | None) -> Sampler:
    # Without the software filter any exclude bit is refused. Kernel samples are dropped later.
    terms, modes = ("cnt_ctl,swfilt", USER_MODE) if "swfilt" in pmu.fields() else ("cnt_ctl", 0)
    sample_type, cpus = memory_sample_type() | Sample.PERIOD, pmu.supported_cpus()
    attr = _attr(pmu, terms, modes | Flag.FREQUENCY, frequency, sample_type)
    if error := open_error([attr], min(cpus)):
        cause = explain_refusal(error, None, kernel_mode=not modes)
        if error.errno == errno.EINVAL:
            cause = "before Linux 6.2 it cannot follow one process"
        raise SourceUnavailable(f"AMD IBS cannot be used: {cause}") from error
    sideband = [in_ring(DUMMY, sample_type, SIDEBAND)]
    return Sampler(
        "ibs",
        ibs_capabilities(core_kinds()[0].core.name),
        lambda cpu: [sideband, [attr]] if cpu in cpus else [sideband],
        notes=() if min_latency is None else (_IBS_HAS_NO_THRESHOLD,),
        unsampled_cpus=_unserved([pmu]),
    )


def _spe(pmus: list[Pmu], frequency: int, min_latency: int) -> Sampler:
    """SPE writes no sample records. A slow timer beside it shows which heap blocks are in use."""
    timer = [timer_attr(_SPE_TIMER_FREQUENCY)]
    terms = f"ts_enable,jitter,load_filter,store_filter,min_latency={min(min_latency, 4095)}"
    shortest = max(int(pmu.read("caps/min_interval") or 0) for pmu in pmus)
    period = max(_SPE_OPERATIONS // frequency, shortest)
    by_cpu: dict[int, list[Attr]] = {}
    for pmu in pmus:  # each kind of core has its own
        attr, cpus = _attr(pmu, terms, USER_MODE, period, WHO_AND_WHEN), pmu.supported_cpus()
        by_cpu |= dict.fromkeys(cpus, first_that_opens([[attr]], min(cpus)))
    return Sampler(
        "spe",
        SPE_CAPABILITIES,
        lambda cpu: [by_cpu[cpu], timer] if cpu in by_cpu else [timer],
        unsampled_cpus=_unserved(pmus),
        spe_period=period,
    )


def hardware_sampler(frequency: int | None, min_latency: int | None) -> Sampler:
    frequency = checked_frequency(frequency, FREQUENCY)
    threshold = MIN_LATENCY if min_latency is None else min_latency
    pmus = {pmu.name: pmu for pmu in all_pmus()}
    with_spe = [pmu for name, pmu in pmus.items() if name.startswith("arm_spe_")]
    with_pebs = [pmu for pmu in core_pmus() if {"mem-loads", "mem-stores"} <= pmu.aliases().keys()]
    try:
        if "ibs_op" in pmus:
            return _ibs(pmus["ibs_op"], frequency, min_latency)
        if with_spe:
            return _spe(with_spe, frequency, threshold)
        if with_pebs:
            return _pebs(with_pebs, frequency, threshold)
    except OSError as error:
        cause = explain_refusal(error)
        if with_pebs and error.errno not in (*DENIALS, errno.EMFILE):
            cause = f"PEBS does not open, as in most VMs ({error.strerror})"
        raise SourceUnavailable(cause) from error
    lack = "its PMU offers no PEBS, IBS or SPE" if core_pmus() else "it has no hardware PMU"
    raise SourceUnavailable(f"this machine cannot sample data addresses: {lack}")

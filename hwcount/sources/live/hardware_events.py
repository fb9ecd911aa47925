"""The events that the hardware source opens: Intel's PEBS, AMD's IBS or Arm's SPE."""

import errno
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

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
    WITH_STACK,
    Sampler,
    checked_frequency,
    in_ring,
)
from hwcount.sources.live.timer import timer_attr

FREQUENCY = 4000
PEBS_CAPABILITIES = Capabilities(
    Evidence.MEMORY_SAMPLES, latency=True, hitm=True, undercounts_loads=True
)
SPE_CAPABILITIES = Capabilities(Evidence.MEMORY_SAMPLES, latency=True, peer=True)
# Level 3 adds nothing to the address or the instruction. On Golden Cove and Gracemont it ties an
# event to counter 0, so that two such events take turns.
SHARED_PRECISION = 2

_MEMORY_FIELDS = WHO_AND_WHEN | Sample.IDENTIFIER | Sample.ADDR | Sample.DATA_SRC
_DEFAULT_THRESHOLD_CYCLES = 30  # quicker loads are not sampled
_MIN_PEBS_THRESHOLD_CYCLES = 3  # Haswell and later take none under this
_MAX_SPE_THRESHOLD_CYCLES = 4095
# SPE counts operations, not time. Few pass the latency filter, so take this many for each second.
_SPE_OPERATIONS_A_SECOND = 64_000_000
_SPE_TIMER_FREQUENCY = 97
_IBS_HAS_NO_THRESHOLD = (
    "--min-latency was ignored, because IBS's latency filter would lose the transfers inside a "
    "core complex."
)


class NoHardwarePmu(SourceUnavailable):
    """The machine has no PMU at all, as is usual in VMs."""


class PmuGroup(NamedTuple):
    """A group of events, with the PMU on whose CPUs it opens."""

    pmu: Pmu
    events: list[Attr]


def first_that_opens(choices: Iterable[list[Attr]], cpu: int) -> list[Attr]:
    """Returns the first of the groups that opens, or raises the last one's OSError."""
    for group in choices:
        error = open_error(group, cpu)
        if not error:
            return group
    assert error
    raise error


def with_precision(attr: Attr, level: int) -> Attr:
    return replace(attr, flags=attr.flags | level * Flag.PRECISE)


def memory_sample_type() -> int:
    """Returns the fields of a memory sample. Kernels before 5.12 know only the plain weight."""
    newer = _MEMORY_FIELDS | Sample.WEIGHT_STRUCT
    if open_error([in_ring(DUMMY, newer)], -1):
        return _MEMORY_FIELDS | Sample.WEIGHT
    return newer


def _pmu_event(pmu: Pmu, terms: str, flags: int, period: int, sample_type: int) -> Attr:
    config, config1, config2 = pmu.encode(terms)
    attr = Attr(pmu.type, config, flags, period, config1=config1, config2=config2)
    return in_ring(attr, sample_type)


def _cpus_without(pmus: list[Pmu]) -> frozenset[int]:
    """Returns the online CPUs that none of these PMUs serves."""
    return frozenset(online_cpus()).difference(*(pmu.supported_cpus() for pmu in pmus))


def pebs_group(pmu: Pmu, terms: str, frequency: int, sample_type: int) -> list[Attr]:
    """Returns the group at the highest precision that opens and leaves room for another."""
    if core_kinds()[0].shares_pmu:
        raise SourceUnavailable(
            "the kernel shows one PMU for two kinds of core, whose memory events differ"
        )
    attr = _pmu_event(pmu, terms, USER_MODE | Flag.FREQUENCY, frequency, sample_type)
    leaders = []
    # Golden Cove gives a load's data source only under this leader, whose own count means nothing.
    if terms.startswith("mem-loads") and "mem-loads-aux" in pmu.aliases():
        leaders = [_pmu_event(pmu, "mem-loads-aux", USER_MODE, 0, sample_type)]
    choices = ([*leaders, with_precision(attr, level)] for level in (SHARED_PRECISION, 1))
    return first_that_opens(choices, min(pmu.cpus))


def _pebs_sampler(pmus: list[Pmu], frequency: int, threshold: int) -> Sampler:
    sample_type = memory_sample_type() | Sample.PERIOD | WITH_STACK
    threshold = max(threshold, _MIN_PEBS_THRESHOLD_CYCLES)
    terms_by_operation = {READ: f"mem-loads,ldlat={threshold}", WRITE: "mem-stores"}
    groups = []
    operations = {}
    for pmu in pmus:
        for operation, terms in terms_by_operation.items():
            events = pebs_group(pmu, terms, frequency, sample_type)
            groups.append(PmuGroup(pmu, events))
            operations[events[-1].code] = operation
    sideband = [in_ring(DUMMY, sample_type, SIDEBAND)]

    def groups_on(cpu: int) -> list[list[Attr]]:
        return [sideband, *(group.events for group in groups if cpu in group.pmu.cpus)]

    return Sampler(
        "pebs",
        PEBS_CAPABILITIES,
        groups_on,
        operations=operations,
        unsampled_cpus=_cpus_without(pmus),
    )


def ibs_capabilities(core: str) -> Capabilities:
    # Zen 3 does not say what state a line was in.
    return Capabilities(Evidence.MEMORY_SAMPLES, latency=True, hitm=core != "zen3")


def _ibs_sampler(pmu: Pmu, frequency: int, min_latency: int | None) -> Sampler:
    # Without the software filter any exclude bit is refused. Kernel samples are dropped later.
    terms, flags = "cnt_ctl", Flag.FREQUENCY
    can_exclude_kernel = "swfilt" in pmu.fields()
    if can_exclude_kernel:
        terms += ",swfilt"
        flags |= USER_MODE
    sample_type = memory_sample_type() | Sample.PERIOD | WITH_STACK
    attr = _pmu_event(pmu, terms, flags, frequency, sample_type)
    cpus = pmu.supported_cpus()
    if error := open_error([attr], min(cpus)):
        if error.errno == errno.EINVAL:
            cause = "before Linux 6.2 it cannot follow one process"
        else:
            cause = explain_refusal(error, None, kernel_mode=not can_exclude_kernel)
        raise SourceUnavailable(f"AMD IBS cannot be used: {cause}") from error
    sideband = [in_ring(DUMMY, sample_type, SIDEBAND)]
    return Sampler(
        "ibs",
        ibs_capabilities(core_kinds()[0].core.name),
        lambda cpu: [sideband, [attr]] if cpu in cpus else [sideband],
        notes=() if min_latency is None else (_IBS_HAS_NO_THRESHOLD,),
        unsampled_cpus=_cpus_without([pmu]),
    )


def _spe_sampler(pmus: list[Pmu], frequency: int, threshold: int) -> Sampler:
    # SPE writes no sample records. A slow timer beside it shows which heap blocks are in use.
    timer = [timer_attr(_SPE_TIMER_FREQUENCY)]
    threshold = min(threshold, _MAX_SPE_THRESHOLD_CYCLES)
    terms = f"ts_enable,jitter,load_filter,store_filter,min_latency={threshold}"
    shortest_period = max(int(pmu.read("caps/min_interval") or 0) for pmu in pmus)
    period = max(_SPE_OPERATIONS_A_SECOND // frequency, shortest_period)
    by_cpu: dict[int, list[Attr]] = {}
    for pmu in pmus:  # each kind of core has its own
        attr = _pmu_event(pmu, terms, USER_MODE, period, WHO_AND_WHEN)
        cpus = pmu.supported_cpus()
        by_cpu |= dict.fromkeys(cpus, first_that_opens([[attr]], min(cpus)))
    return Sampler(
        "spe",
        SPE_CAPABILITIES,
        lambda cpu: [by_cpu[cpu], timer] if cpu in by_cpu else [timer],
        unsampled_cpus=_cpus_without(pmus),
        spe_period=period,
    )


def hardware_sampler(frequency: int | None, min_latency: int | None) -> Sampler:
    """Returns the sampler for whichever of the three this machine has, or raises
    SourceUnavailable."""
    frequency = checked_frequency(frequency, FREQUENCY)
    threshold = _DEFAULT_THRESHOLD_CYCLES if min_latency is None else min_latency
    pmus = {pmu.name: pmu for pmu in all_pmus()}
    with_spe = [pmu for name, pmu in pmus.items() if name.startswith("arm_spe_")]
    with_pebs = [pmu for pmu in core_pmus() if {"mem-loads", "mem-stores"} <= pmu.aliases().keys()]
    try:
        if "ibs_op" in pmus:
            return _ibs_sampler(pmus["ibs_op"], frequency, min_latency)
        if with_spe:
            return _spe_sampler(with_spe, frequency, threshold)
        if with_pebs:
            return _pebs_sampler(with_pebs, frequency, threshold)
    except OSError as error:
        cause = explain_refusal(error)
        if with_pebs and error.errno not in (*DENIALS, errno.EMFILE):
            cause = f"PEBS does not open, as in most VMs ({error.strerror})"
        raise SourceUnavailable(cause) from error
    lead = "this machine cannot sample data addresses"
    if not core_pmus():
        raise NoHardwarePmu(f"{lead}: it has no hardware PMU")
    raise SourceUnavailable(f"{lead}: its PMU offers no PEBS, IBS or SPE")

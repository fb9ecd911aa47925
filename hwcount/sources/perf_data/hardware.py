"""Which hardware made the samples of a perf.data file, and what they can tell."""

import struct
from dataclasses import replace
from typing import NamedTuple

from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.data.data_source import DataSources
from hwcount.events.cores import core_for
from hwcount.kernel.perf.attr import TYPE_SOFTWARE, Attr, Flag, Sample
from hwcount.kernel.perf.records import RecordType
from hwcount.sources.live.hardware_events import (
    PEBS_CAPABILITIES,
    SPE_CAPABILITIES,
    ibs_capabilities,
)
from hwcount.sources.perf_data.features import Features
from hwcount.sources.perf_data.structure import PerfFile
from hwcount.sources.stream.spe import SpeClock, SpeTrace, knows_peers

_AUXTRACE_SPE = (4).to_bytes(4, "little")
_TIME_CONV = struct.Struct("=8xQQq")  # shift, factor, time at tick 0
_PEBS_STORE_CODES = (0x82D0, 0x2CD, 0x6D0)  # mem-stores on older P-cores, newer ones and E-cores
_MIN_SPE_PERIOD = 256  # the driver raises a shorter one, to a value that the file lacks


class RecordedHardware(NamedTuple):
    name: str  # of the source
    capabilities: Capabilities
    has_costs: bool  # whether each sample has a period, a time and a latency
    store_codes: tuple[int, ...] = ()  # of the events that sample only stores, and may not say so
    spe: SpeTrace | None = None


def is_precise(attr: Attr) -> bool:
    return bool(attr.flags & 3 * Flag.PRECISE) and attr.type != TYPE_SOFTWARE


def _spe_clock(file: PerfFile) -> SpeClock:
    clock = SpeClock(ticks=0, time=0, ns_per_tick=1)
    for record in file.records_of(RecordType.TIME_CONV):
        if len(record) >= _TIME_CONV.size:
            shift, factor, zero = _TIME_CONV.unpack_from(record)
            clock = SpeClock(ticks=0, time=zero, ns_per_tick=factor / (1 << shift % 64))
    return clock


def _spe_period(file: PerfFile) -> int:
    """Returns the operations that each record stands for, or 0 if the file does not say."""
    attr = next((attr for attr in file.attrs if attr.type != TYPE_SOFTWARE), None)
    if attr is None or attr.flags & Flag.FREQUENCY or attr.period < _MIN_SPE_PERIOD:
        return 0
    return attr.period


def _has_rate(attr: Attr) -> bool:
    """Returns whether each sample says when it was taken, and for how many events."""
    has_period = attr.sample_type & Sample.PERIOD or not attr.flags & Flag.FREQUENCY
    return bool(attr.sample_type & Sample.TIME and has_period)


def _limit_to_recorded_fields(
    file: PerfFile, name: str, capabilities: Capabilities, store_codes: tuple[int, ...] = ()
) -> RecordedHardware:
    """Returns PEBS or IBS, less what perf was not asked to record."""
    fields = 0
    for attr in file.attrs:
        fields |= attr.sample_type
    has_latency = bool(fields & (Sample.WEIGHT | Sample.WEIGHT_STRUCT))
    has_hitm = capabilities.hitm and bool(fields & Sample.DATA_SRC)
    has_rates = all(
        _has_rate(attr)
        for attr in file.attrs
        if attr.type != TYPE_SOFTWARE and attr.sample_type & Sample.ADDR
    )
    capabilities = replace(capabilities, latency=has_latency, hitm=has_hitm)
    return RecordedHardware(name, capabilities, has_latency and has_rates, store_codes)


def recorded_hardware(file: PerfFile, features: Features) -> RecordedHardware:
    cpu = features.identity
    if any(info[8:12] == _AUXTRACE_SPE for info in file.records_of(RecordType.AUXTRACE_INFO)):
        trace = SpeTrace(_spe_clock(file), cpu, _spe_period(file), has_own_ids=True)
        capabilities = replace(SPE_CAPABILITIES, peer=knows_peers(cpu))
        return RecordedHardware("spe", capabilities, has_costs=trace.period > 0, spe=trace)

    pmu_names = {features.pmus.get(attr.type) for attr in file.attrs}
    if "ibs_op" in pmu_names or cpu.startswith("AuthenticAMD"):
        return _limit_to_recorded_fields(file, "ibs", ibs_capabilities(core_for(cpu, "cpu").name))

    # A truncated file has lost the description of its machine, but PEBS is always precise.
    if not features.pmus and not any(map(is_precise, file.attrs)):
        sources = (DataSources(chunk.samples["data_source"]) for chunk in file.chunks)
        hitm = any(some.snooped.any() for some in sources)
        capabilities = Capabilities(Evidence.MEMORY_SAMPLES, latency=True, hitm=hitm)
        return _limit_to_recorded_fields(file, "ibs", capabilities)

    return _limit_to_recorded_fields(file, "pebs", PEBS_CAPABILITIES, _PEBS_STORE_CODES)

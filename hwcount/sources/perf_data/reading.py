"""A perf.data file as a capture."""

import mmap
import os
import struct
from dataclasses import replace
from pathlib import Path

from hwcount._util.progress import Progress
from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.data.data_source import DataSources, label_stores
from hwcount.data.doubts import Cause, Doubt
from hwcount.data.run import Run
from hwcount.errors import RecordingError, UsageError
from hwcount.events.cores import core_for
from hwcount.kernel.host.topology import USUAL_LINE_SIZE
from hwcount.kernel.perf.attr import TYPE_SOFTWARE, Attr, Flag, Sample
from hwcount.kernel.perf.records import RecordType
from hwcount.process_map.address_spaces import Processes
from hwcount.process_map.binaries import RecordedBinaries
from hwcount.process_map.capture import Capture
from hwcount.sources.live.hardware import PEBS_CAPABILITIES, SPE_CAPABILITIES, ibs_capabilities
from hwcount.sources.perf_data.features import Features
from hwcount.sources.perf_data.structure import MAGIC, Damage, PerfFile, read_structure
from hwcount.sources.stream.spe import SpeClock, SpeTrace, knows_peers
from hwcount.sources.stream.to_capture import Stream, assemble

_AUXTRACE_SPE = (4).to_bytes(4, "little")
_TIME_CONV = struct.Struct("=8xQQq")
_STORE_EVENTS = (0x82D0, 0x2CD, 0x6D0)  # mem-stores on older P-cores, newer ones and E-cores
_MIN_SPE_PERIOD = 256  # the driver raises a shorter one, to a value that the file lacks
_HOW_TO_RECORD = (
    "Record them with `perf c2c record -- COMMAND`, or use `hwcount sharing -- COMMAND`"
)


def is_perf_data(start: bytes) -> bool:
    return start.startswith((MAGIC, MAGIC[::-1], b"PERFFILE"))


def _spe_trace(file: PerfFile, features: Features) -> SpeTrace | None:
    if not any(info[8:12] == _AUXTRACE_SPE for info in file.records_of(RecordType.AUXTRACE_INFO)):
        return None
    clock = SpeClock(0, 0, 1)
    for record in file.records_of(RecordType.TIME_CONV):
        if len(record) >= _TIME_CONV.size:
            shift, factor, zero = _TIME_CONV.unpack_from(record)
            clock = SpeClock(0, zero, factor / (1 << shift % 64))
    own = [attr for attr in file.attrs if attr.type != TYPE_SOFTWARE]
    fixed = own and not own[0].flags & Flag.FREQUENCY and own[0].period >= _MIN_SPE_PERIOD
    return SpeTrace(clock, features.identity, own[0].period if fixed else 0, has_own_ids=True)


def _is_precise(attr: Attr) -> bool:
    return bool(attr.flags & 3 * Flag.PRECISE) and attr.type != TYPE_SOFTWARE


def _source(file: PerfFile, features: Features, spe: bool) -> tuple[str, Capabilities]:
    names = {features.pmus.get(attr.type) for attr in file.attrs}
    if spe:
        return "spe", replace(SPE_CAPABILITIES, peer=knows_peers(features.identity))
    if "ibs_op" in names or features.identity.startswith("AuthenticAMD"):
        source, capabilities = "ibs", ibs_capabilities(core_for(features.identity, "cpu").name)
    elif not features.pmus and not any(map(_is_precise, file.attrs)):
        # A truncated file has lost the description of its machine, but PEBS is always precise.
        snooped = any(DataSources(c.samples["data_source"]).snooped.any() for c in file.chunks)
        source = "ibs"
        capabilities = Capabilities(Evidence.MEMORY_SAMPLES, latency=True, hitm=snooped)
    else:
        source, capabilities = "pebs", PEBS_CAPABILITIES
    has_weights = any(a.sample_type & (Sample.WEIGHT | Sample.WEIGHT_STRUCT) for a in file.attrs)
    has_sources = any(a.sample_type & Sample.DATA_SRC for a in file.attrs)
    return source, replace(
        capabilities, latency=has_weights, hitm=capabilities.hitm and has_sources
    )


def _has_rates(file: PerfFile) -> bool:
    """Whether each sample of the hardware says when it was taken, and for how many events."""
    return all(
        attr.sample_type & Sample.TIME
        and (attr.sample_type & Sample.PERIOD or not attr.flags & Flag.FREQUENCY)
        for attr in file.attrs
        if attr.type != TYPE_SOFTWARE and attr.sample_type & Sample.ADDR
    )


def _capture(file: PerfFile, path: Path, binaries: Path | None, progress: Progress) -> Capture:
    features = file.features()
    spe = _spe_trace(file, features)
    source, capabilities = _source(file, features, spe is not None)
    if source == "pebs":
        stores = [number for number, attr in enumerate(file.attrs) if attr.config in _STORE_EVENTS]
        for chunk in file.chunks:
            label_stores(chunk.samples, stores)
    notes = ["Heap blocks have no allocation site in a perf.data file."]
    doubts = []
    if file.truncated:
        message = f"{path.name} is truncated or damaged; this is the part that is whole."
        doubts.append(Doubt(Cause.DROPPED, message))
    if not spe and not all(attr.sample_type & Sample.TIME for attr in file.attrs):
        for chunk in file.chunks:  # their order is all that there is
            chunk.samples["time"] = range(len(chunk.samples))
    run = Run(
        source=source,
        capabilities=capabilities,
        machine=features.machine,
        command=features.command or [path.name],
        status=None,
        seconds=0,
        user_seconds=None,
        typical_gap_ns=None,
        cpus=features.cpus,
        nodes=features.nodes,
        line_size=USUAL_LINE_SIZE,
        lost=0,
        throttled=0,
        notes=notes,
        doubts=doubts,
    )
    here = features.hostname == os.uname().nodename
    stream = Stream(
        chunks=lambda: iter(file.chunks),
        size=sum(chunk.length for chunk in file.chunks),
        processes=Processes(),
        open_image=RecordedBinaries(features.build_ids, binaries, here and path.stat().st_mtime),
        start=None,
        live=False,
        spe=spe,
        has_costs=bool(spe.period) if spe else capabilities.latency and _has_rates(file),
        precise_events=[number for number, attr in enumerate(file.attrs) if _is_precise(attr)],
    )
    capture = assemble(run, stream, progress)
    if not len(capture.accesses):
        count = sum(len(chunk.samples) for chunk in file.chunks)
        whole = " in the part that is whole" * file.truncated
        raise Damage(
            f"has {count:,} samples{whole}, but no data addresses of loads or stores. "
            f"{_HOW_TO_RECORD}"
        )
    return capture


def read_perf_data(path: Path, binaries: Path | None, progress: Progress) -> Capture:
    if binaries and not binaries.is_dir():
        raise UsageError(f"there is no folder of binaries {binaries}")
    try:
        with path.open("rb") as opened:
            data = memoryview(mmap.mmap(opened.fileno(), 0, prot=mmap.PROT_READ))
        if data[: len(MAGIC)] != MAGIC:
            raise Damage("is from a big-endian machine or from a perf older than 3.4")
        return _capture(read_structure(data), path, binaries, progress)
    except Damage as damage:
        raise RecordingError(f"{path} {damage}") from None
    except OSError as error:
        raise RecordingError(f"cannot read {path}: {error.strerror}") from error

"""A perf.data file as a capture."""

import mmap
import os
from pathlib import Path

from hwcount._util.progress import Progress
from hwcount.data.data_source import label_stores
from hwcount.data.doubts import Cause, Doubt
from hwcount.data.run import Run
from hwcount.errors import RecordingError, UsageError
from hwcount.kernel.host.topology import USUAL_LINE_SIZE
from hwcount.kernel.perf.attr import Sample
from hwcount.process_map.address_spaces import Processes
from hwcount.process_map.binaries import RecordedBinaries
from hwcount.process_map.capture import Capture
from hwcount.sources.perf_data.features import Features
from hwcount.sources.perf_data.hardware import RecordedHardware, is_precise, recorded_hardware
from hwcount.sources.perf_data.structure import MAGIC, PerfFile, UnusablePerfFile, read_structure
from hwcount.sources.stream.to_capture import Stream, assemble


def is_perf_data(start: bytes) -> bool:
    """Returns whether a file that starts so is perf's, even in a form that cannot be read."""
    return start.startswith((MAGIC, MAGIC[::-1], b"PERFFILE"))


def _complete_samples(file: PerfFile, hardware: RecordedHardware) -> None:
    """Fills in what the kernel left out of the samples: which are stores, and their times."""
    stores = [n for n, attr in enumerate(file.attrs) if attr.config in hardware.store_codes]
    has_times = hardware.spe or all(attr.sample_type & Sample.TIME for attr in file.attrs)
    for chunk in file.chunks:
        label_stores(chunk.samples, stores)
        if not has_times:  # their order is all that there is
            chunk.samples["time"] = range(len(chunk.samples))


def _describe_run(
    file: PerfFile, features: Features, hardware: RecordedHardware, file_name: str
) -> Run:
    doubts = []
    if file.truncated:
        message = f"{file_name} is truncated or damaged; this is the part that is whole."
        doubts.append(Doubt(Cause.DROPPED, message))
    return Run(
        source=hardware.name,
        capabilities=hardware.capabilities,
        machine=features.machine,
        command=features.command or [file_name],
        status=None,
        seconds=0,
        user_seconds=None,
        typical_gap_ns=None,
        cpus=features.cpus,
        nodes=features.nodes,
        line_size=USUAL_LINE_SIZE,
        lost=0,
        throttled=0,
        notes=["Heap blocks have no allocation site in a perf.data file."],
        doubts=doubts,
    )


def _no_addresses_error(file: PerfFile) -> UnusablePerfFile:
    count = sum(len(chunk.samples) for chunk in file.chunks)
    where = " in the part that is whole" if file.truncated else ""
    return UnusablePerfFile(
        f"has {count:,} samples{where}, but no data addresses of loads or stores. "
        "Record them with `perf c2c record -- COMMAND`, or use `hwcount sharing -- COMMAND`"
    )


def _capture_of(file: PerfFile, path: Path, binaries: Path | None, progress: Progress) -> Capture:
    features = file.features()
    hardware = recorded_hardware(file, features)
    _complete_samples(file, hardware)
    recorded_here_at = path.stat().st_mtime if features.hostname == os.uname().nodename else None
    stream = Stream(
        chunks=lambda: iter(file.chunks),
        size=sum(chunk.length for chunk in file.chunks),
        processes=Processes(),
        open_image=RecordedBinaries(features.build_ids, binaries, recorded_here_at),
        start=None,
        live=False,
        spe=hardware.spe,
        has_costs=hardware.has_costs,
        precise_events=[n for n, attr in enumerate(file.attrs) if is_precise(attr)],
    )
    capture = assemble(_describe_run(file, features, hardware, path.name), stream, progress)
    if not len(capture.accesses):
        raise _no_addresses_error(file)
    return capture


def read_perf_data(path: Path, binaries: Path | None, progress: Progress) -> Capture:
    """Returns the file's capture. `binaries` is a folder in which to look for its programs."""
    if binaries and not binaries.is_dir():
        raise UsageError(f"there is no folder of binaries {binaries}")
    try:
        with path.open("rb") as opened:
            data = memoryview(mmap.mmap(opened.fileno(), 0, prot=mmap.PROT_READ))
        if data[: len(MAGIC)] != MAGIC:
            raise UnusablePerfFile("is from a big-endian machine or from a perf older than 3.4")
        return _capture_of(read_structure(data), path, binaries, progress)
    except UnusablePerfFile as reason:
        raise RecordingError(f"{path} {reason}") from None
    except OSError as error:
        raise RecordingError(f"cannot read {path}: {error.strerror}") from error

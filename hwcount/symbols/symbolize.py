"""From a capture to a recording, while the binaries and sources are still at hand."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from hwcount._util.columns import sort_order
from hwcount._util.progress import Progress
from hwcount.data.code import Disassembled, Frame, InstructionInfo, SourceFile
from hwcount.data.doubts import Cause, Doubt
from hwcount.data.recording import Catalogue, Recording
from hwcount.elf import Image
from hwcount.elf.faults import containing_faults, take_fault_notes
from hwcount.process_map.capture import Capture
from hwcount.symbols.code.disassembly import disassemble
from hwcount.symbols.code.jit import JitFunction
from hwcount.symbols.code.names import CodeNames
from hwcount.symbols.code.source_text import copy_sources
from hwcount.symbols.data.buffers import Buffer
from hwcount.symbols.data.names import DataNames, name_data, name_data_by_symbols, unnamed_data

_UNLOCATED = Doubt(
    Cause.UNCLASSIFIED,
    "Through hwcount's own fault, accesses were not matched to objects, so sharing in reused "
    "memory or between processes may be misjudged.",
)


def _damage_notes(images: Iterable[Image]) -> list[str]:
    return sorted(
        {
            f"Names from {image.path} may be missing: {'; '.join(sorted(image.damage.causes))}."
            for image in images
            if image.damage.causes
        }
    )


def _data_names(
    capture: Capture, code: Sequence[InstructionInfo], buffers: Sequence[Buffer], symbols_only: bool
) -> DataNames | None:
    if not symbols_only:
        with containing_faults("naming data"):
            return name_data(capture, code, buffers)
    with containing_faults("naming data by its symbols"):
        return name_data_by_symbols(capture, code)
    return None


def symbolize(
    capture: Capture,
    source_text: bool,
    progress: Progress,
    buffers: Sequence[Buffer] = (),
    jit: Sequence[JitFunction] = (),
    symbols_only: bool = False,
) -> Recording:
    names, places = CodeNames(jit, lines=not symbols_only), capture.modules.places
    code: list[InstructionInfo] = []
    for place in places:
        progress("Naming code", len(code) / len(places))
        code.append(names.name(place))
    progress("Naming data", None)
    run = capture.run
    if not (data := _data_names(capture, code, buffers, symbols_only)):
        data, run = unnamed_data(capture), replace(run, doubts=[*run.doubts, _UNLOCATED])
    for buffer in buffers:
        buffer.release()
    disassembly: dict[int, list[Disassembled]] = {}
    if not symbols_only:
        with containing_faults("disassembling"):
            disassembly = disassemble(capture, code, names)
    capture.modules.close()
    frames = {frame for instruction in code for frame in instruction.frames}
    listed = {(one.file, one.line) for some in disassembly.values() for one in some}
    files = {frame.file for frame in frames if not frame.library}
    frames |= {Frame("", file, line, False) for file, line in listed if file in files}
    sources: dict[str, SourceFile] = {}
    if source_text:
        with containing_faults("copying source lines"):
            sources = copy_sources(frames, names.built)
    notes = _damage_notes(data.images | {place.image for place in places if place.image})
    catalogue = Catalogue(
        replace(run, notes=[*run.notes, *notes, *take_fault_notes()]),
        capture.threads,
        code,
        capture.call_chains,
        data.objects,
        data.layouts,
        sources,
        data.paths,
        disassembly=disassembly,
    )

    by_time = sort_order(capture.samples.time)
    renumbered = np.empty(len(by_time), np.int32)
    renumbered[by_time] = np.arange(len(by_time), dtype=np.int32)
    accesses = replace(capture.accesses, sample=renumbered[capture.accesses.sample])
    by_sample = sort_order(accesses.sample)
    run_intervals, start = capture.run_intervals, capture.start
    return Recording(
        catalogue,
        replace(capture.samples, time=capture.samples.time - start).take(by_time),
        accesses.take(by_sample),
        data.access_blocks[by_sample],
        data.access_paths[by_sample],
        data.blocks,
        replace(run_intervals, start=run_intervals.start - start, end=run_intervals.end - start),
        None if capture.hardware is None else capture.hardware.take(by_time),
        capture.model and capture.model._replace(miss_rows=capture.model.miss_rows.take(by_time)),
        capture.region_intervals,
    )

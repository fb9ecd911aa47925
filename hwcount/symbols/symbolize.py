"""From a capture to a recording, while the binaries and sources are still at hand."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hwcount._util.columns import sort_order
from hwcount._util.progress import Progress
from hwcount.data.code import Disassembled, Frame, InstructionInfo, SourceFile
from hwcount.data.doubts import Cause, Doubt
from hwcount.data.recording import Catalogue, Recording
from hwcount.elf.faults import containing_faults, take_fault_notes
from hwcount.process_map.capture import Capture
from hwcount.symbols.code.disassembly import disassemble
from hwcount.symbols.code.jit import JitInstruction
from hwcount.symbols.code.missing_names import missing_name_notes
from hwcount.symbols.code.names import CodeNames
from hwcount.symbols.code.source_text import copy_sources
from hwcount.symbols.code.waiting_code import with_waiting_code
from hwcount.symbols.damage_notes import damage_notes
from hwcount.symbols.data.buffers import Buffer
from hwcount.symbols.data.futex_names import futex_names
from hwcount.symbols.data.names import DataNames, name_data, name_data_by_symbols, unnamed_data

_UNLOCATED = Doubt(
    Cause.UNCLASSIFIED,
    "Through hwcount's own fault, accesses were not matched to objects. Sharing in reused "
    "memory or between processes may therefore be misjudged.",
)


def _name_data(
    capture: Capture, code: Sequence[InstructionInfo], buffers: Sequence[Buffer], symbols_only: bool
) -> DataNames | None:
    """After a fault, this falls back on symbols alone. It returns None if that fails too."""
    if not symbols_only:
        with containing_faults("naming data"):
            return name_data(capture, code, buffers)
    with containing_faults("naming data by its symbols"):
        return name_data_by_symbols(capture, code)
    return None


def _frames_to_quote(
    code: Sequence[InstructionInfo], disassembly: dict[int, list[Disassembled]]
) -> set[Frame]:
    """Returns the instructions' frames, and the disassembled lines of the user's own files."""
    frames = {frame for instruction in code for frame in instruction.frames}
    own_files = {frame.file for frame in frames if not frame.library}
    for listing in disassembly.values():
        frames |= {Frame("", one.file, one.line, False) for one in listing if one.file in own_files}
    return frames


def _sorted_recording(capture: Capture, catalogue: Catalogue, data: DataNames) -> Recording:
    """Sorts samples by time and accesses by sample, and counts times from the start of the run."""
    by_time = sort_order(capture.samples.time)
    new_rows = np.empty(len(by_time), np.int32)
    new_rows[by_time] = np.arange(len(by_time), dtype=np.int32)
    accesses = replace(capture.accesses, sample=new_rows[capture.accesses.sample])
    by_sample = sort_order(accesses.sample)

    start, intervals, model = capture.start, capture.run_intervals, capture.model
    if model:
        model = model._replace(miss_rows=model.miss_rows.take(by_time))
    loads = data.placed_loads
    return Recording(
        catalogue=catalogue,
        samples=replace(capture.samples, time=capture.samples.time - start).take(by_time),
        accesses=accesses.take(by_sample),
        access_blocks=data.access_blocks[by_sample],
        access_paths=data.access_paths[by_sample],
        blocks=data.blocks,
        run_intervals=replace(intervals, start=intervals.start - start, end=intervals.end - start),
        hardware=None if capture.hardware is None else capture.hardware.take(by_time),
        model=model,
        region_intervals=capture.region_intervals,
        placed_loads=replace(loads, sample=new_rows[loads.sample]) if loads else None,
        scheduling=capture.scheduling.since(start) if capture.scheduling else None,
    )


def symbolize(
    capture: Capture,
    source_text: bool,
    progress: Progress,
    buffers: Sequence[Buffer] = (),
    jit: Sequence[JitInstruction] = (),
    symbols_only: bool = False,
) -> Recording:
    """Returns the recording of a capture. It closes the binaries."""
    code_names = CodeNames(jit, lines=not symbols_only)
    places = capture.modules.places
    code: list[InstructionInfo] = []
    for place in places:
        progress("Naming code", len(code) / len(places))
        code.append(code_names.name(place))

    with containing_faults("finding spin loops and calls"):
        code = with_waiting_code(capture, code, code_names)

    progress("Naming data", None)
    run = capture.run
    data = _name_data(capture, code, buffers, symbols_only)
    if not data:
        data = unnamed_data(capture)
        run = replace(run, doubts=[*run.doubts, _UNLOCATED])

    disassembly: dict[int, list[Disassembled]] = {}
    futexes: dict[int, str] = {}
    if not symbols_only:
        with containing_faults("naming locks"):
            futexes = futex_names(capture, code)
        with containing_faults("disassembling"):
            disassembly = disassemble(capture, code, code_names)
        with containing_faults("explaining missing names"):
            run = replace(run, notes=run.notes + missing_name_notes(capture, code))
    capture.modules.close()
    sources: dict[str, SourceFile] = {}
    if source_text:
        with containing_faults("copying source lines"):
            quoted = _frames_to_quote(code, disassembly)
            root = capture.held_files.root if capture.held_files else None
            sources = copy_sources(quoted, code_names.build_times, root)
    if capture.held_files:
        capture.held_files.close()

    images = data.images | {place.image for place in places if place.image}
    notes = [*run.notes, *damage_notes(images), *data.notes, *take_fault_notes()]
    catalogue = Catalogue(
        run=replace(run, notes=notes),
        threads=capture.threads,
        code=code,
        call_chains=capture.call_chains,
        objects=data.objects,
        layouts=data.layouts,
        sources=sources,
        paths=data.paths,
        disassembly=disassembly,
        outermost_code=capture.outermost_places,
        thread_names=capture.thread_names,
        futex_names=futexes,
    )
    return _sorted_recording(capture, catalogue, data)

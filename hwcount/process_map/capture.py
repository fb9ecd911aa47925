"""A finished run with its addresses worked out but not yet named."""

from dataclasses import dataclass, field, replace

from hwcount._util.columns import Column
from hwcount.data.run import Run, Thread
from hwcount.data.scheduling import Scheduling
from hwcount.data.tables import (
    Accesses,
    HardwareInfo,
    LoadBases,
    ModelCounts,
    RegionIntervals,
    RunIntervals,
    Samples,
)
from hwcount.kernel.process.held_files import HeldFiles
from hwcount.process_map.address_spaces import AddressSpace
from hwcount.process_map.heap_blocks import HeapObservations
from hwcount.process_map.modules import Modules
from hwcount.process_map.register_snapshots import RegisterSnapshots


@dataclass(frozen=True)
class Capture:
    """What every source returns. A code number is an index in `modules.places`."""

    run: Run
    start: int  # of the run. This and all other times here are on the kernel's clock.
    threads: list[Thread]
    samples: Samples
    accesses: Accesses
    run_intervals: RunIntervals
    modules: Modules
    call_chains: list[tuple[int, ...]]  # of code numbers, innermost first; chain 0 is empty
    spaces: list[AddressSpace]
    sample_spaces: Column  # each sample's index in `spaces`
    stack_pointers: Column  # of each sample
    heap_observations: HeapObservations
    allocation_chains: dict[tuple[int, int], set[int]]  # by space and origin
    allocation_alignments: dict[tuple[int, int], int] = field(default_factory=dict)  # likewise
    outermost_places: list[int] = field(default_factory=list)  # those at which threads start
    thread_names: dict[int, str] = field(default_factory=dict)  # by tid
    # How many samples interrupted each place. Most are charged to the instruction before it.
    interrupts: dict[int, int] = field(default_factory=dict)
    held_files: HeldFiles | None = None
    hardware: HardwareInfo | None = None
    model: ModelCounts | None = None
    register_snapshots: RegisterSnapshots | None = None
    region_intervals: RegionIntervals | None = None
    load_bases: LoadBases | None = None
    scheduling: Scheduling | None = None


def with_notes(capture: Capture, notes: list[str]) -> Capture:
    return replace(capture, run=replace(capture.run, notes=capture.run.notes + notes))


def with_thread_names(capture: Capture, names: dict[int, str]) -> Capture:
    tids = {tid for _, tid in capture.threads} | capture.thread_names.keys()
    known = {tid: name for tid, name in names.items() if tid in tids}
    return replace(capture, thread_names=capture.thread_names | known)


def with_line_size(capture: Capture, line_size: int | None) -> Capture:
    """Returns the capture with the user's line size, if there is one, in place of the machine's."""
    return replace(capture, run=replace(capture.run, line_size=line_size or capture.run.line_size))

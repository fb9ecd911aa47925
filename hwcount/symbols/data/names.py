"""Names and types for all the data of a run."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, groups, number_rows
from hwcount.data.access_paths import AccessPath
from hwcount.data.code import InstructionInfo
from hwcount.data.objects import Blocks, DataObject
from hwcount.data.tables import PlacedLoads
from hwcount.data.types import Layout
from hwcount.decoding import architecture_named
from hwcount.elf import Image
from hwcount.elf.faults import containing_faults
from hwcount.process_map.capture import Capture
from hwcount.symbols.data.buffers import Buffer
from hwcount.symbols.data.functions import Functions
from hwcount.symbols.data.heap_types import HeapTyper, says_more
from hwcount.symbols.data.locate import LocatedData, locate_data
from hwcount.symbols.data.path_finder import AccessPathFinder, FoundPath, UntypedAccesses
from hwcount.symbols.dwarf.globals import GlobalVariables
from hwcount.symbols.dwarf.types import TypeReader

MAX_TYPED_VARIABLES = 100
MAX_TYPED_SITES = 20
_PAGE_BITS = np.uint64(12)


class DataNames(NamedTuple):
    objects: list[DataObject]
    layouts: list[Layout]
    paths: list[AccessPath]
    blocks: Blocks
    access_blocks: Column
    access_paths: Column  # -1 for none
    images: set[Image]  # that hold its variables
    notes: list[str]
    placed_loads: PlacedLoads | None = None


def _without_types(objects: list[DataObject], blocks: Blocks, access_blocks: Column) -> DataNames:
    no_paths = np.full(len(access_blocks), -1, np.int32)
    return DataNames(objects, [], [], blocks, access_blocks, no_paths, images=set(), notes=[])


def unnamed_data(capture: Capture) -> DataNames:
    """Returns each process's memory as one block, for when nothing better can be had."""
    count = len(capture.spaces)
    blocks = Blocks(
        object=np.zeros(count, np.int32),
        address=np.zeros(count, np.uint64),
        size=np.zeros(count, np.uint64),
        memory=np.arange(count, dtype=np.int32),
        position=np.zeros(count, np.uint64),
        allocation=np.zeros(count, np.int32),
    )
    access_blocks = capture.sample_spaces[capture.accesses.sample].astype(np.int32)
    return _without_types([DataObject("unknown", None, True)], blocks, access_blocks)


def name_data_by_symbols(capture: Capture, code: Sequence[InstructionInfo]) -> DataNames:
    """Returns the objects without their types, so that no DWARF is read."""
    located = locate_data(capture, code, ())
    names = _without_types(located.objects, located.blocks, located.access_blocks)
    return names._replace(placed_loads=located.placed_loads)


def _busiest_objects(
    located: LocatedData, candidates: Iterable[int], rows: Column | slice, limit: int
) -> list[int]:
    """Returns the candidates that most of the accesses in these rows fell in, the busiest first."""
    objects = located.blocks.object[located.access_blocks[rows]]
    counts = np.bincount(objects, minlength=len(located.objects))
    accessed = [number for number in candidates if counts[number]]
    return sorted(accessed, key=lambda number: -counts[number])[:limit]


def _type_globals(located: LocatedData, global_variables: GlobalVariables) -> None:
    objects = located.objects
    for number in _busiest_objects(located, located.symbols, slice(None), MAX_TYPED_VARIABLES):
        name, layout, declared = global_variables.describe(*located.symbols[number])
        access_path = None if layout is None else AccessPath(name, layout)
        objects[number] = replace(
            objects[number], name=name, access_path=access_path, declared=declared
        )


def _type_buffers(located: LocatedData, layouts: list[Layout]) -> None:
    for number, buffer in located.buffers.items():
        access_path = AccessPath(buffer.name, buffer.add_layout(layouts))
        located.objects[number] = replace(located.objects[number], access_path=access_path)


def _type_heap(located: LocatedData, rows: Column, typer: HeapTyper) -> None:
    for number in _busiest_objects(located, located.allocation_calls, rows, MAX_TYPED_SITES):
        with containing_faults("finding the type of a heap block"):
            typer.type_site(number)


def _on_pages_of_several_threads(addresses: Column, threads: Column) -> Column:
    """Returns whether each access is to a page that another thread uses too."""
    pages, firsts = number_rows(addresses >> _PAGE_BITS)
    not_by_first_thread = threads != threads[firsts][pages]
    page_has_several: Column = np.bincount(pages, not_by_first_thread) > 0
    return page_has_several[pages]


def _untyped_accesses(capture: Capture, located: LocatedData) -> UntypedAccesses:
    """Returns the accesses to objects without a type, leaving out those that cannot be shared."""
    accesses, blocks = capture.accesses, located.blocks
    is_untyped = np.array(
        [not found.access_path and found.storage != "global" for found in located.objects], bool
    )
    rows = np.flatnonzero(is_untyped[blocks.object[located.access_blocks]]).astype(np.int32)
    threads = capture.samples.thread[accesses.sample[rows]]
    rows = rows[_on_pages_of_several_threads(accesses.address[rows], threads)]
    starts = blocks.address[located.access_blocks[rows]]
    ends = starts + blocks.size[located.access_blocks[rows]]
    has_site = np.array([bool(found.site) for found in located.objects], bool)
    return UntypedAccesses(rows, starts, ends, has_site[blocks.object[located.access_blocks[rows]]])


def _assign_paths(
    found: Iterable[FoundPath], access_paths: Column
) -> tuple[list[AccessPath], Column]:
    """Gives each access the first path that names it.

    It returns the paths that were used, and the rows whose paths are vague.
    """
    indices: dict[AccessPath, int] = {}
    is_vague = np.zeros(len(access_paths), bool)
    for one in found:
        unnamed = one.rows[access_paths[one.rows] < 0]
        if len(unnamed):
            access_paths[unnamed] = indices.setdefault(one.access_path, len(indices))
            is_vague[unnamed] = one.is_vague
    return list(indices), np.flatnonzero(is_vague)


def _prefer_whole_blocks(
    located: LocatedData,
    layouts: list[Layout],
    paths: list[AccessPath],
    access_paths: Column,
    vague_rows: Column,
) -> None:
    """Takes a vague path from each access whose block has a better one."""
    for number, part in groups(located.blocks.object[located.access_blocks[vague_rows]]):
        if whole := located.objects[number].access_path:
            rows = vague_rows[part]
            is_bettered = np.array([says_more(layouts, whole, path) for path in paths])
            access_paths[rows[is_bettered[access_paths[rows]]]] = -1


def name_data(
    capture: Capture, code: Sequence[InstructionInfo], buffers: Sequence[Buffer]
) -> DataNames:
    """Returns the objects that were accessed, with the types and paths that name their fields."""
    located = locate_data(capture, code, buffers)
    types = TypeReader()
    global_variables = GlobalVariables(types)
    _type_globals(located, global_variables)
    _type_buffers(located, types.layouts)

    paths: list[AccessPath] = []
    notes: list[str] = []
    access_paths = np.full(len(capture.accesses), -1, np.int32)
    if architecture := architecture_named(capture.run.machine):
        untyped = _untyped_accesses(capture, located)
        functions = Functions(architecture, capture.modules.places, code, types, global_variables)
        found = AccessPathFinder(capture, functions).paths_of_accesses(untyped)
        paths, vague_rows = _assign_paths(found, access_paths)
        typer = HeapTyper(capture, located, functions, paths, access_paths)
        _type_heap(located, untyped.rows, typer)
        _prefer_whole_blocks(located, types.layouts, paths, access_paths, vague_rows)
        notes = functions.notes()
    return DataNames(
        objects=located.objects,
        layouts=types.layouts,
        paths=paths,
        blocks=located.blocks,
        access_blocks=located.access_blocks,
        access_paths=access_paths,
        images={image for image, _ in located.symbols.values()},
        notes=notes,
        placed_loads=located.placed_loads,
    )

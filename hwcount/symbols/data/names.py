"""Names and types for all the data of a run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column
from hwcount.data.access_paths import AccessPath
from hwcount.data.code import InstructionInfo
from hwcount.data.objects import Blocks, DataObject
from hwcount.data.types import Layout
from hwcount.elf import Image
from hwcount.elf.faults import containing_faults
from hwcount.process_map.capture import Capture
from hwcount.symbols.data.buffers import Buffer
from hwcount.symbols.data.locate import Located, locate_data
from hwcount.symbols.data.path_finder import AccessPathFinder, Untyped, used_by_several
from hwcount.symbols.dwarf.globals import Variables

MAX_TYPED_VARIABLES = 100
MAX_TYPED_SITES = 20


class DataNames(NamedTuple):
    objects: list[DataObject]
    layouts: list[Layout]
    paths: list[AccessPath]
    blocks: Blocks
    access_blocks: Column
    access_paths: Column  # -1 for none
    images: set[Image]  # that hold its variables


def _busiest(
    located: Located, numbers: Sequence[int], rows: Column | slice, most: int
) -> list[int]:
    objects = located.blocks.object[located.access_blocks[rows]]
    counts = np.bincount(objects, minlength=len(located.objects))
    return [n for n, count in Counter({n: counts[n] for n in numbers}).most_common(most) if count]


def _type_heap(
    located: Located, rows: Column, router: AccessPathFinder, variables: Variables
) -> None:
    for number in _busiest(located, list(located.allocators), rows, MAX_TYPED_SITES):
        with containing_faults("finding the type of a heap block"):
            access_path = router.of_allocation(located.allocators[number])
            sizes = np.unique(located.blocks.size[located.blocks.object == number])
            step = access_path and variables.layouts[access_path.layout].size
            if access_path and step and not (sizes % np.uint64(step)).any():
                access_path = variables.types.spanning(access_path, int(sizes.max()), indexed=False)
                if access_path and not variables.types.is_cast(access_path, 8):
                    located.objects[number] = replace(
                        located.objects[number], access_path=access_path
                    )


def unnamed_data(capture: Capture) -> DataNames:
    """Each process's memory as one block, for when nothing better can be had."""
    count = len(capture.spaces)
    zeros, addresses = np.zeros(count, np.int32), np.zeros(count, np.uint64)
    blocks = Blocks(zeros, addresses, addresses, np.arange(count, dtype=np.int32), addresses, zeros)
    access_blocks = capture.sample_spaces[capture.accesses.sample].astype(np.int32)
    no_routes = np.full(len(capture.accesses), -1, np.int32)
    objects = [DataObject("unknown", None, True)]
    return DataNames(objects, [], [], blocks, access_blocks, no_routes, set())


def name_data_by_symbols(capture: Capture, code: Sequence[InstructionInfo]) -> DataNames:
    located, no_routes = (
        locate_data(capture, code, ()),
        np.full(len(capture.accesses), -1, np.int32),
    )
    return DataNames(
        located.objects, [], [], located.blocks, located.access_blocks, no_routes, set()
    )


def name_data(
    capture: Capture, code: Sequence[InstructionInfo], buffers: Sequence[Buffer]
) -> DataNames:
    located, variables = locate_data(capture, code, buffers), Variables()
    objects, blocks, access_blocks = located.objects, located.blocks, located.access_blocks
    for number in _busiest(located, list(located.symbols), slice(None), MAX_TYPED_VARIABLES):
        name, layout = variables.describe(*located.symbols[number])
        access_path = None if layout is None else AccessPath(name, layout)
        objects[number] = replace(objects[number], name=name, access_path=access_path)
    for number, buffer in located.buffers.items():
        access_path = AccessPath(buffer.name, buffer.add_layout(variables.layouts))
        objects[number] = replace(objects[number], access_path=access_path)

    accesses = capture.accesses
    untyped = np.array([not o.access_path and o.storage != "global" for o in objects], bool)
    rows = np.flatnonzero(untyped[blocks.object[access_blocks]]).astype(np.int32)
    threads = capture.samples.thread[accesses.sample[rows]]
    rows = rows[used_by_several(accesses.address[rows], threads)]
    starts = blocks.address[access_blocks[rows]]
    router = AccessPathFinder(capture, code, variables)
    paths: dict[AccessPath, int] = {}
    access_paths = np.full(len(accesses), -1, np.int32)
    for access_path, found in router.of_accesses(
        Untyped(rows, starts, starts + blocks.size[access_blocks[rows]])
    ):
        if len(found := found[access_paths[found] < 0]):
            access_paths[found] = paths.setdefault(access_path, len(paths))
    _type_heap(located, rows, router, variables)
    images = {image for image, _ in located.symbols.values()}
    return DataNames(
        objects, variables.layouts, list(paths), blocks, access_blocks, access_paths, images
    )

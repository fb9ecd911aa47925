"""Which variable, heap block, stack or mapping each access fell in.

An object is what a report names, such as a variable or an allocation site. A block is one stretch
of addresses that an object occupies in one process.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, Table, groups
from hwcount.data.code import Frame, InstructionInfo, users_frame
from hwcount.data.objects import Blocks, DataObject
from hwcount.data.tables import LoadBases, PlacedLoads
from hwcount.elf import Image
from hwcount.elf.symtab import Symbol
from hwcount.process_map.address_spaces import Mapping, find_mappings
from hwcount.process_map.capture import Capture
from hwcount.process_map.heap_blocks import block_lifetimes, find_blocks
from hwcount.symbols.data.buffers import Buffer
from hwcount.symbols.data.mapping_kinds import MappingKinds
from hwcount.symbols.data.missing_sites import WITHOUT_USERS_CALL, MissingSites
from hwcount.symbols.demangling import demangle

_ANONYMOUS_FILES = ("/dev/zero", "/SYSV", "/anon_hugepage", "[anon_shmem")
_ADDRESS_LIMIT = 1 << 64
# A pointer that is nearer than this to its block's end may be meant for the next block, as when a
# compiler subtracts an array's lower bound from its address.
_MIN_BYTES_AFTER_BASE = 256


class LocatedData(NamedTuple):
    objects: list[DataObject]
    blocks: Blocks
    access_blocks: Column
    placed_loads: PlacedLoads | None
    # These tell more of some objects, and are keyed by the object's index.
    symbols: dict[int, tuple[Image, Symbol]]
    buffers: dict[int, Buffer]
    allocation_calls: dict[int, Sequence[int]]  # that all its blocks came through, innermost first


@dataclass(frozen=True)
class _UnlocatedAccesses(Table):
    """These are accesses of one address space that have no block yet."""

    address: Column
    time: Column
    thread: Column
    mapping: Column  # the index among the space's mappings, or -1


class _BlockRow(NamedTuple):
    """This is one row of `Blocks`."""

    object: int
    address: int
    size: int
    memory: int
    position: int
    allocation: int = 0


def _distinct_indices(indices: Column) -> list[int]:
    """Returns the indices that occur, in rising order and without -1."""
    distinct: list[int] = np.flatnonzero(np.bincount(indices[indices >= 0])).tolist()
    return distinct


def common_prefix(chains: Sequence[Sequence[int]]) -> list[int]:
    prefix = []
    for calls in zip(*chains, strict=False):
        if len(set(calls)) > 1:
            break
        prefix.append(calls[0])
    return prefix


class _BlockFinder:
    """Collects objects and blocks.

    Each `in_` method looks in one kind of memory. It returns the index of each access's block, or
    -1 for an access that is not there.
    """

    def __init__(
        self, capture: Capture, code: Sequence[InstructionInfo], buffers: Sequence[Buffer]
    ) -> None:
        self._capture = capture
        self._code = code
        self._buffers = buffers
        self.objects: list[DataObject] = []
        self.symbols: dict[int, tuple[Image, Symbol]] = {}
        self.buffers: dict[int, Buffer] = {}
        self.allocation_calls: dict[int, Sequence[int]] = {}
        self._blocks: list[_BlockRow] = []
        self._object_indices: dict[Hashable, int] = {}
        self._shared_files: dict[Hashable, int] = {}
        self._heap_rows_by_space = dict(groups(capture.heap_observations.space))
        self._sample_rows_by_space = dict(groups(capture.sample_spaces))

    def blocks(self) -> Blocks:
        return Blocks(
            object=np.array([row.object for row in self._blocks], np.int32),
            address=np.array([row.address for row in self._blocks], np.uint64),
            size=np.array([row.size for row in self._blocks], np.uint64),
            memory=np.array([row.memory for row in self._blocks], np.int32),
            position=np.array([row.position for row in self._blocks], np.uint64),
            allocation=np.array([row.allocation for row in self._blocks], np.int32),
        )

    def _add_object(self, key: Hashable, found: DataObject) -> int:
        """Returns the index of the object with this key, which is `found` if the key is new."""
        if key not in self._object_indices:
            self._object_indices[key] = len(self.objects)
            self.objects.append(found)
        return self._object_indices[key]

    def _add_block(self, row: _BlockRow) -> int:
        self._blocks.append(row)
        return len(self._blocks) - 1

    def _add_private_block(
        self, space: int, number: int, address: int, size: int, chain: int = 0
    ) -> int:
        address %= _ADDRESS_LIMIT
        return self._add_block(_BlockRow(number, address, size, space, address, chain))

    def _add_unnamed_area(self, space: int, area: DataObject, address: int, size: int) -> int:
        return self._add_private_block(space, self._add_object(area, area), address, size)

    def _shared_memory(self, mapping: Mapping) -> int:
        """Returns the number of a shared file's memory. It is negative, unlike a space's."""
        # System V segments have small inode numbers that other files may have too.
        key = (mapping.file, mapping.path.startswith("/SYSV"))
        return self._shared_files.setdefault(key, -1 - len(self._shared_files))

    def _add_buffer(self, space: int, buffer: Buffer, mapping: Mapping | None) -> int:
        named = DataObject("heap", buffer.name, False, alignment=buffer.alignment)
        number = self._add_object(("buffer", buffer.identity), named)
        self.buffers[number] = buffer
        memory, position = space, buffer.address
        if mapping and mapping.shared:
            memory = self._shared_memory(mapping)
            position = (mapping.offset + buffer.address - mapping.start) % _ADDRESS_LIMIT
        return self._add_block(_BlockRow(number, buffer.address, buffer.size, memory, position))

    def in_buffers(self, space: int, accesses: _UnlocatedAccesses) -> Column:
        blocks = np.full(len(accesses), -1, np.int32)
        mappings = self._capture.spaces[space].mappings
        buffers = [one for one in self._buffers if one.is_in(self._capture.spaces, space)]
        if not buffers:
            return blocks
        by_address = np.argsort(accesses.address)
        spans = np.array([(b.address, b.address + b.size) for b in buffers], np.uint64)
        bounds = np.searchsorted(accesses.address[by_address], spans).tolist()
        for buffer, (low, high) in zip(buffers, bounds, strict=True):
            rows = by_address[low:high]
            times = accesses.time[rows]
            rows = rows[(blocks[rows] < 0) & (times >= buffer.since) & (times < buffer.until)]
            if len(rows):
                index = accesses.mapping[rows[0]]
                mapping = mappings[index] if index >= 0 else None
                blocks[rows] = self._add_buffer(space, buffer, mapping)
        return blocks

    def _add_shared_mapping(self, mapping: Mapping) -> int:
        path = mapping.path.removesuffix(" (deleted)")
        name = "shared memory" if path.startswith(_ANONYMOUS_FILES) else path
        memory = self._shared_memory(mapping)
        number = self._add_object(("shared", memory), DataObject("mapping", name, False))
        # Count from the start of the file, so that offsets agree between processes.
        address = (mapping.start - mapping.offset) % _ADDRESS_LIMIT
        size = mapping.offset + mapping.end - mapping.start
        return self._add_block(_BlockRow(number, address, size, memory, position=0))

    def in_shared_mappings(self, space: int, accesses: _UnlocatedAccesses) -> Column:
        mappings = self._capture.spaces[space].mappings
        block_of_mapping = np.full(len(mappings) + 1, -1, np.int32)  # the last is for index -1
        for index in _distinct_indices(accesses.mapping):
            if mappings[index].shared:
                block_of_mapping[index] = self._add_shared_mapping(mappings[index])
        blocks: Column = block_of_mapping[accesses.mapping]
        return blocks

    def _add_global(self, space: int, image: Image, bias: int, symbol_row: int) -> int:
        symbol = image.variables.symbol(symbol_row)
        variable = DataObject("global", demangle(symbol.name), False)
        number = self._add_object((image, symbol_row), variable)
        self.symbols[number] = (image, symbol)
        return self._add_private_block(space, number, bias + symbol.address, symbol.size)

    def in_globals(self, space: int, accesses: _UnlocatedAccesses) -> Column:
        blocks = np.full(len(accesses), -1, np.int32)
        for mapping in self._capture.spaces[space].mappings:
            if not mapping.executable or mapping.shared:
                continue
            image = self._capture.modules.image(space, mapping)
            bias = image.bias(mapping.start, mapping.offset) if image else None
            if not image or bias is None:
                continue
            addresses = accesses.address - np.uint64(bias % _ADDRESS_LIMIT)
            in_image = (addresses >= image.extent.start) & (addresses < image.extent.end)
            rows = np.flatnonzero(in_image & (accesses.time >= mapping.birth))
            if not len(rows):
                continue
            for symbol_row, part in groups(image.variables.find(addresses[rows])):
                if symbol_row >= 0:
                    blocks[rows[part]] = self._add_global(space, image, bias, symbol_row)
                else:
                    area = DataObject("global", PurePath(mapping.path).name, True)
                    blocks[rows[part]] = self._add_unnamed_area(space, area, bias, image.extent.end)
        return blocks

    def _allocating_frame(self, chains: list[tuple[int, ...]]) -> Frame | None:
        """Returns the user's line that these chains of calls start from, if they agree on it."""
        sites = set()
        for chain in chains:
            frames = [frame for call in chain for frame in self._code[call].frames]
            if frames:
                sites.add(frames[users_frame(frames)])
        return sites.pop() if len(sites) == 1 else None

    def _add_site(self, space: int, origin: int) -> tuple[int, int]:
        """Returns the object for one path of calls to the allocator, and its chain or 0."""
        chain_numbers = self._capture.allocation_chains.get((space, origin), set())
        chains = [self._capture.call_chains[number] for number in chain_numbers]
        site = self._allocating_frame(chains)
        # Inlining and cloning give one line several functions.
        key = (site.file, site.line or site.function) if site else None
        cause = WITHOUT_USERS_CALL if not site or site.library else None
        blocks = DataObject("heap", None, site is None, site, why_no_site=cause)
        number = self._add_object(("site", key), blocks)
        if alignment := self._capture.allocation_alignments.get((space, origin)):
            found = self.objects[number]
            self.objects[number] = replace(found, alignment=max(alignment, found.alignment or 0))
        if site:
            earlier = self.allocation_calls.get(number, chains[0])
            self.allocation_calls[number] = common_prefix([*chains, earlier])
        return number, min(chain_numbers) if len(chain_numbers) == 1 else 0

    def in_heap(self, space: int, accesses: _UnlocatedAccesses) -> Column:
        if space not in self._heap_rows_by_space:
            return np.full(len(accesses), -1)
        observations = self._capture.heap_observations.take(self._heap_rows_by_space[space])
        origins, origin_indices = np.unique(observations.origin, return_inverse=True)
        sites = [self._add_site(space, origin) for origin in origins.tolist()]
        object_of_origin, chain_of_origin = np.array(sites).T
        lifetimes = block_lifetimes(observations, object_of_origin[origin_indices])
        chains = chain_of_origin[np.searchsorted(origins, lifetimes.origin)]

        found = find_blocks(lifetimes, accesses.address, accesses.time, accesses.thread)
        used = _distinct_indices(found)
        columns = (lifetimes.site, lifetimes.address, lifetimes.size, chains)
        rows = zip(*(column[used].tolist() for column in columns), strict=True)
        block_of_lifetime = np.full(len(lifetimes) + 1, -1, np.int32)  # the last is for index -1
        block_of_lifetime[used] = [self._add_private_block(space, *row) for row in rows]
        return block_of_lifetime[found]

    def _stack_name(self, space: int, mapping: Mapping) -> str:
        if mapping.path == "[stack]":
            return "stack of the main thread"
        rows = self._sample_rows_by_space[space]
        pointers = self._capture.stack_pointers[rows]
        on_this_stack = rows[(pointers >= mapping.start) & (pointers < mapping.end)]
        owners = np.unique(self._capture.samples.thread[on_this_stack])
        if len(owners) == 1:
            return f"stack of thread {self._capture.threads[owners[0]].tid}"
        return "stack of a thread"

    def in_any_mapping(self, space: int, accesses: _UnlocatedAccesses) -> Column:
        """This is the last resort, and gives every access a block."""
        mappings = self._capture.spaces[space].mappings
        kinds = MappingKinds(mappings)
        missing_sites = MissingSites(self._capture, space, self._heap_rows_by_space.get(space))
        block_of_mapping = np.empty(len(mappings) + 1, np.int32)  # the last is for index -1
        block_of_mapping[-1] = self._add_unnamed_area(
            space, DataObject("unknown", None, True), 0, 0
        )
        for index in _distinct_indices(accesses.mapping):
            mapping = mappings[index]
            storage = kinds.storage(mapping)
            name = mapping.path if mapping.has_file else None
            if storage == "stack":
                name = self._stack_name(space, mapping)
            area = DataObject(
                storage, name, True, why_no_site=missing_sites.cause(mapping, storage)
            )
            size = mapping.end - mapping.start
            block_of_mapping[index] = self._add_unnamed_area(space, area, mapping.start, size)
        blocks: Column = block_of_mapping[accesses.mapping]
        return blocks


def _find_blocks(
    finder: _BlockFinder, capture: Capture, all_samples: Column, all_addresses: Column
) -> Column:
    """Returns the block of each address, at the time of its sample."""
    # The first of these that holds an address names it.
    searches = (
        finder.in_buffers,
        finder.in_shared_mappings,
        finder.in_globals,
        finder.in_heap,
        finder.in_any_mapping,
    )
    samples = capture.samples
    found = np.empty(len(all_addresses), np.int32)
    for space, rows in groups(capture.sample_spaces[all_samples]):
        addresses, sample_rows = all_addresses[rows], all_samples[rows]
        times = samples.time[sample_rows]
        mappings = find_mappings(capture.spaces[space].mappings, addresses, times)
        unlocated = _UnlocatedAccesses(addresses, times, samples.thread[sample_rows], mappings)
        for search in searches:
            blocks = search(space, unlocated)
            found[rows] = blocks
            rows, unlocated = rows[blocks < 0], unlocated.take(blocks < 0)
    return found


def _placed_loads(
    bases: LoadBases, found: Column, blocks: Blocks, objects: list[DataObject]
) -> PlacedLoads:
    """Returns the loads whose block holds their whole array. An unnamed area need not do so."""
    is_area = np.array([one.is_unnamed_area for one in objects], bool)[blocks.object[found]]
    bytes_after = blocks.address[found] + blocks.size[found] - bases.address
    return PlacedLoads(bases.sample, found).take(~is_area & (bytes_after >= _MIN_BYTES_AFTER_BASE))


def locate_data(
    capture: Capture, code: Sequence[InstructionInfo], buffers: Sequence[Buffer]
) -> LocatedData:
    """Returns the block of every access, with the objects that the blocks belong to."""
    finder = _BlockFinder(capture, code, buffers)
    accesses, bases = capture.accesses, capture.load_bases
    samples, addresses = accesses.sample, accesses.address
    if bases:  # in the same search, so that a block gets one row
        samples, addresses = np.append(samples, bases.sample), np.append(addresses, bases.address)
    found = _find_blocks(finder, capture, samples, addresses)
    access_blocks, base_blocks = np.split(found, [len(accesses)])
    blocks = finder.blocks()
    return LocatedData(
        objects=finder.objects,
        blocks=blocks,
        access_blocks=access_blocks,
        placed_loads=_placed_loads(bases, base_blocks, blocks, finder.objects) if bases else None,
        symbols=finder.symbols,
        buffers=finder.buffers,
        allocation_calls=finder.allocation_calls,
    )

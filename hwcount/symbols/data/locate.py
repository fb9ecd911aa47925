"""Which variable, heap block, stack or mapping each access fell in."""

from collections.abc import Hashable, Sequence
from itertools import takewhile
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, groups
from hwcount.data.code import Frame, InstructionInfo, users_frame
from hwcount.data.objects import Blocks, DataObject
from hwcount.elf import Image
from hwcount.elf.symtab import Symbol
from hwcount.process_map.address_spaces import Mapping, find_mappings
from hwcount.process_map.capture import Capture
from hwcount.process_map.heap_blocks import find_lives, lives_of
from hwcount.symbols.data.buffers import Buffer
from hwcount.symbols.data.mapping_kinds import MappingKinds
from hwcount.symbols.demangling import demangle

_ANONYMOUS_FILES = ("/dev/zero", "/SYSV", "/anon_hugepage", "[anon_shmem")


class Located(NamedTuple):
    objects: list[DataObject]
    blocks: Blocks
    access_blocks: Column
    # These tell more of some objects.
    symbols: dict[int, tuple[Image, Symbol]]
    buffers: dict[int, Buffer]
    allocators: dict[int, Sequence[int]]  # the calls that all its blocks came through


class _Unnamed(NamedTuple):
    """Accesses of one process that have no block yet."""

    space: int
    address: Column
    time: Column
    thread: Column
    mapping: Column


class _Namer:
    def __init__(
        self, capture: Capture, code: Sequence[InstructionInfo], buffers: Sequence[Buffer]
    ) -> None:
        self._capture, self._code, self._buffers = capture, code, buffers
        self.buffers: dict[int, Buffer] = {}
        self.allocators: dict[int, Sequence[int]] = {}
        self.objects: list[DataObject] = []
        self.blocks: list[tuple[int, int, int, int, int, int]] = []
        self.symbols: dict[int, tuple[Image, Symbol]] = {}
        self._numbers: dict[Hashable, int] = {}
        self._shared_files: dict[Hashable, int] = {}
        self._sightings = dict(groups(capture.heap_observations.space))
        self._samples = dict(groups(capture.sample_spaces))

    def _object(self, key: Hashable, found: DataObject) -> int:
        if key not in self._numbers:
            self._numbers[key] = len(self.objects)
            self.objects.append(found)
        return self._numbers[key]

    def _private(self, space: int, number: int, address: int, size: int, chain: int = 0) -> int:
        address %= 1 << 64
        self.blocks.append((number, address, size, space, address, chain))
        return len(self.blocks) - 1

    def _region(self, space: int, found: DataObject, address: int, size: int) -> int:
        return self._private(space, self._object(found, found), address, size)

    def _shared_memory(self, mapping: Mapping) -> int:
        # System V segments have small inode numbers that other files may have too.
        key = (mapping.file, mapping.path.startswith("/SYSV"))
        return self._shared_files.setdefault(key, -1 - len(self._shared_files))

    def named(self, accesses: _Unnamed) -> Column:
        blocks = np.full(len(accesses.address), -1, np.int32)
        mappings = self._capture.spaces[accesses.space].mappings
        # A fork has the buffers where this process does. A child that ran exec has not.
        if not self._buffers or mappings[:1] != self._capture.spaces[0].mappings[:1]:
            return blocks
        order = np.argsort(accesses.address)
        spans = np.array([(b.address, b.address + b.size) for b in self._buffers], np.uint64)
        bounds = np.searchsorted(accesses.address[order], spans).tolist()
        for buffer, (low, high) in zip(self._buffers, bounds, strict=True):
            rows = order[low:high]
            if len(rows := rows[(blocks[rows] < 0) & (accesses.time[rows] < buffer.until)]):
                number = self._object(buffer, DataObject("heap", buffer.name, False))
                self.buffers[number] = buffer
                index = accesses.mapping[rows[0]]
                memory, position = accesses.space, buffer.address
                if index >= 0 and (mapping := mappings[index]).shared:
                    memory = self._shared_memory(mapping)
                    position = (mapping.offset + buffer.address - mapping.start) % (1 << 64)
                blocks[rows] = len(self.blocks)
                self.blocks.append((number, buffer.address, buffer.size, memory, position, 0))
        return blocks

    def shared(self, accesses: _Unnamed) -> Column:
        mappings = self._capture.spaces[accesses.space].mappings
        blocks = np.full(len(mappings) + 1, -1, np.int32)
        for index in _present(accesses.mapping):
            if (mapping := mappings[index]).shared:
                path = mapping.path.removesuffix(" (deleted)")
                name = "shared memory" if path.startswith(_ANONYMOUS_FILES) else path
                memory = self._shared_memory(mapping)
                number = self._object(("shared", memory), DataObject("mapping", name, False))
                # Count from the start of the file, so that offsets agree between processes.
                address = (mapping.start - mapping.offset) % (1 << 64)
                size = mapping.offset + mapping.end - mapping.start
                blocks[index] = len(self.blocks)
                self.blocks.append((number, address, size, memory, 0, 0))
        found: Column = blocks[accesses.mapping]
        return found

    def _site(self, space: int, origin: int) -> tuple[int, int]:
        """The object and the chain of calls. A block's own stack is kept only for the first few
        of each caller of the allocator; later ones get as much as all those have in common."""
        numbers = self._capture.allocation_chains.get((space, origin), set())
        chains = [self._capture.call_chains[number] for number in numbers]
        stacks = [[frame for c in chain for frame in self._code[c].frames] for chain in chains]
        sites = {stack[users_frame(stack)] for stack in stacks if stack}
        site: Frame | None = sites.pop() if len(sites) == 1 else None
        # Inlining and cloning give one line several functions.
        key = site and (site.file, site.line or site.function)
        number = self._object(("site", key), DataObject("heap", None, site is None, site))
        if site:
            calls = zip(*chains, self.allocators.get(number, chains[0]), strict=False)
            common = takewhile(lambda level: len(set(level)) == 1, calls)
            self.allocators[number] = [level[0] for level in common]
        return number, min(numbers) if len(numbers) == 1 else 0

    def heap(self, accesses: _Unnamed) -> Column:
        if accesses.space not in self._sightings:
            return np.full(len(accesses.address), -1)
        seen = self._capture.heap_observations.take(self._sightings[accesses.space])
        origins, which = np.unique(seen.origin, return_inverse=True)
        sites = np.array([self._site(accesses.space, origin) for origin in origins.tolist()])
        lives = lives_of(seen, sites[which, 0])
        found = find_lives(lives, accesses.address, accesses.time, accesses.thread)
        chains = sites[np.searchsorted(origins, lives.origin), 1]
        blocks = np.full(len(lives) + 1, -1, np.int32)
        used = _present(found)
        rows = zip(
            *(c[used].tolist() for c in (lives.site, lives.address, lives.size, chains)),
            strict=True,
        )
        blocks[used] = [self._private(accesses.space, *row) for row in rows]
        return blocks[found]

    def globals(self, accesses: _Unnamed) -> Column:
        blocks = np.full(len(accesses.address), -1, np.int32)
        space, modules = accesses.space, self._capture.modules
        code = [m for m in self._capture.spaces[space].mappings if m.executable and not m.shared]
        for mapping in code:
            image = modules.image(space, mapping)
            bias = image.bias(mapping.start, mapping.offset) if image else None
            if not image or bias is None:
                continue
            low, high = image.extent
            addresses = accesses.address - np.uint64(bias % (1 << 64))
            inside = (addresses >= low) & (addresses < high) & (accesses.time >= mapping.birth)
            rows = np.flatnonzero(inside)
            for row, part in groups(image.variables.find(addresses[rows])) if len(rows) else ():
                if row < 0:
                    region = DataObject("global", PurePath(mapping.path).name, True)
                    blocks[rows[part]] = self._region(space, region, bias, high)
                    continue
                symbol = image.variables.symbol(row)
                number = self._object(
                    (image, row), DataObject("global", demangle(symbol.name), False)
                )
                self.symbols[number] = (image, symbol)
                blocks[rows[part]] = self._private(
                    space, number, bias + symbol.address, symbol.size
                )
        return blocks

    def _stack_name(self, space: int, mapping: Mapping) -> str:
        if mapping.path == "[stack]":
            return "stack of the main thread"
        rows = self._samples[space]
        pointers = self._capture.stack_pointers[rows]
        inside = rows[(pointers >= mapping.start) & (pointers < mapping.end)]
        owners = np.unique(self._capture.samples.thread[inside])
        if len(owners) == 1:
            return f"stack of thread {self._capture.threads[owners[0]].tid}"
        return "stack of a thread"

    def regions(self, accesses: _Unnamed) -> Column:
        space, mappings = accesses.space, self._capture.spaces[accesses.space].mappings
        regions = MappingKinds(mappings)
        blocks = np.empty(len(mappings) + 1, np.int32)
        blocks[-1] = self._region(space, DataObject("unknown", None, True), 0, 0)
        for index in _present(accesses.mapping):
            mapping = mappings[index]
            storage, name = regions.storage(mapping), mapping.path if mapping.has_file else None
            if storage == "stack":
                name = self._stack_name(space, mapping)
            region = DataObject(storage, name, True)
            blocks[index] = self._region(space, region, mapping.start, mapping.end - mapping.start)
        found: Column = blocks[accesses.mapping]
        return found


def _present(numbers: Column) -> list[int]:
    present: list[int] = np.flatnonzero(np.bincount(numbers[numbers >= 0])).tolist()
    return present


def locate_data(
    capture: Capture, code: Sequence[InstructionInfo], buffers: Sequence[Buffer]
) -> Located:
    namer, accesses, samples = _Namer(capture, code, buffers), capture.accesses, capture.samples
    access_blocks = np.empty(len(accesses), np.int32)
    for space, rows in groups(capture.sample_spaces[accesses.sample]):
        address, sample = accesses.address[rows], accesses.sample[rows]
        mapping = find_mappings(capture.spaces[space].mappings, address, samples.time[sample])
        columns = [address, samples.time[sample], samples.thread[sample], mapping]
        for find in (namer.named, namer.shared, namer.globals, namer.heap, namer.regions):
            found = find(_Unnamed(space, *columns))
            access_blocks[rows] = found
            rows, columns = rows[found < 0], [column[found < 0] for column in columns]
    kinds = (np.int32, np.uint64, np.uint64, np.int32, np.uint64, np.int32)
    blocks = Blocks(*(np.array([row[n] for row in namer.blocks], k) for n, k in enumerate(kinds)))
    return Located(
        namer.objects, blocks, access_blocks, namer.symbols, namer.buffers, namer.allocators
    )

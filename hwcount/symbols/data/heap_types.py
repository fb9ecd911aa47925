"""Names and types for whole heap blocks."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, groups
from hwcount.data.access_paths import AccessPath
from hwcount.data.types import Layout, is_counted_block
from hwcount.process_map.capture import Capture
from hwcount.symbols.data.allocation_paths import path_of_allocation
from hwcount.symbols.data.functions import Functions
from hwcount.symbols.data.locate import LocatedData, common_prefix
from hwcount.symbols.dwarf.pointers import fit_to_blocks

_MAX_CALLS_ON_A_LINE = 8
_INDEX = re.compile(r"\[\d*\]|\([-\d, :]*\)")


class _Part(NamedTuple):
    blocks: Column
    calls: Sequence[int]  # that they all came through, innermost first


def says_more(layouts: Sequence[Layout], whole: AccessPath, vague: AccessPath) -> bool:
    """Returns whether a block's own path should name an access in place of a vague one."""
    outer, inner = layouts[whole.layout], layouts[vague.layout]
    if inner.members and not outer.members and outer.element is None:
        return False  # the record was placed in raw storage
    is_array = whole.kind == "elements" or outer.element is not None
    return outer.size > inner.size or (is_array and outer.size == inner.size)


class HeapTyper:
    """Gives the objects of allocation sites their paths, in `located`.

    `rows` are the accesses that have a path, and `path_numbers` has its index in `paths` for each.
    """

    def __init__(
        self,
        capture: Capture,
        located: LocatedData,
        functions: Functions,
        paths: Sequence[AccessPath],
        path_numbers: Column,
    ) -> None:
        self._capture = capture
        self._located = located
        self._functions = functions
        self._paths = paths
        self._named_rows = np.flatnonzero(path_numbers >= 0)
        self._path_numbers = path_numbers

    def _sizes(self, blocks: Column) -> list[int]:
        sizes: list[int] = np.unique(self._located.blocks.size[blocks]).tolist()
        return sizes

    def _path_of_users(self, blocks: Column) -> AccessPath | None:
        """Returns a path by which the code that uses these blocks reaches the start of each."""
        located, types = self._located, self._functions.types
        rows = self._named_rows[np.isin(located.access_blocks[self._named_rows], blocks)]
        reached: dict[AccessPath, set[int]] = defaultdict(set)
        also_elsewhere = set()  # such as each thread's part of an array
        for number, part in groups(self._path_numbers[rows]):
            path, their_blocks = self._paths[number], located.access_blocks[rows[part]]
            starts: Column | int = path.address or 0
            if path.offset is not None:
                starts = self._capture.accesses.address[rows[part]] - np.uint64(path.offset % 2**64)
            path = replace(path, offset=None, address=None)
            reached[path].update(np.unique(their_blocks).tolist())
            if (located.blocks.address[their_blocks] != starts).any():
                also_elsewhere.add(path)

        used, sizes = set(np.unique(located.access_blocks[rows]).tolist()), self._sizes(blocks)
        for path, its_blocks in reached.items():
            layout = types.layouts[path.layout]
            is_whole = path.kind == "elements" or sizes == [layout.size] or is_counted_block(layout)
            is_at_each_start = its_blocks == used and path not in also_elsewhere
            if is_at_each_start and is_whole and not path.is_receiver:
                return fit_to_blocks(types, path, sizes)
        return None

    def _path_of_blocks(self, blocks: Column, calls: Sequence[int]) -> AccessPath | None:
        path = path_of_allocation(self._functions, calls, self._sizes(blocks))
        if path and self._functions.types.layouts[path.layout].language != "fortran":
            return path
        users_path = self._path_of_users(blocks)
        # A subroutine may allocate its argument, which has another name where it is used.
        if path and users_path and users_path.first_index is None:
            return replace(path, name=users_path.name)
        return path or users_path

    def _by_users_call(self, blocks: Column) -> list[_Part]:
        """Groups blocks by the user's instruction that allocated them."""
        allocations = self._located.blocks.allocation[blocks]
        chains_by_call = defaultdict(list)
        for chain in np.unique(allocations[allocations > 0]).tolist():
            calls = self._capture.call_chains[chain]
            chains_by_call[next(filter(self._functions.is_the_users, calls), None)].append(chain)
        return [
            _Part(
                blocks[np.isin(allocations, chains)],
                common_prefix([self._capture.call_chains[chain] for chain in chains]),
            )
            for chains in chains_by_call.values()
        ]

    def _split_line(self, number: int, blocks: Column, parts: list[_Part]) -> bool:
        """Makes an object of each variable that one line allocates for, if there are several."""
        if not 1 < len(parts) <= _MAX_CALLS_ON_A_LINE:
            return False
        by_name: dict[tuple[str, str], list[tuple[Column, AccessPath]]] = defaultdict(list)
        for part, calls in parts:
            if path := self._path_of_blocks(part, calls):
                layout = self._functions.types.layouts[path.layout]
                by_name[_INDEX.sub("", path.name), layout.name].append((part, path))
        if not by_name:
            return False
        named_blocks = np.concatenate([part for named in by_name.values() for part, _ in named])
        other_sizes = set(self._sizes(np.setdiff1d(blocks, named_blocks)))
        # A block of the same size may be of the same variable, from a call that gave no name.
        is_rest_distinct = other_sizes and other_sizes.isdisjoint(self._sizes(named_blocks))
        if len(by_name) == 1 and not is_rest_distinct:
            return False
        objects = self._located.objects
        for named in by_name.values():
            paths = {path for _, path in named}
            own_blocks = np.concatenate([part for part, _ in named])
            self._located.blocks.object[own_blocks] = len(objects)
            only_path = paths.pop() if len(paths) == 1 else None
            objects.append(replace(objects[number], access_path=only_path))
        return True

    def type_site(self, number: int) -> None:
        located = self._located
        blocks = np.flatnonzero(located.blocks.object == number)
        parts = self._by_users_call(blocks)
        if not self._split_line(number, blocks, parts):
            # The line may make other allocations, whose blocks were not accessed.
            is_one_call = len(parts) == 1 and len(parts[0].blocks) == len(blocks)
            calls = parts[0].calls if is_one_call else located.allocation_calls[number]
            path = self._path_of_blocks(blocks, calls)
            located.objects[number] = replace(located.objects[number], access_path=path)

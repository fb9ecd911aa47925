"""Which of the model's rows fell in shared memory.

An address space tells its mappings apart only by time, and a slot is too coarse for that. The model
therefore numbers the periods between changes to a process's shared mappings, and calls them eras.
Each shared mapping becomes a space of its own, with just the rows of the eras in which it existed.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, groups, sort_order
from hwcount.process_map.address_spaces import AddressSpace, Mapping, parse_padded_mapping

# Any process may attach it, so it is not to be taken for anonymous memory.
_SYSTEM_V = "System V shared memory"


class _SharedMapping(NamedTuple):
    mapping: Mapping
    first_era: int
    end_era: int  # the first in which it was gone


def _shared_mappings(records: Column) -> Iterator[_SharedMapping]:
    """Yields the mappings that these records describe, the oldest first."""
    oldest_first = np.sort(records, order="since")
    for text, since, until in oldest_first[["text", "since", "until"]].tolist():
        try:
            mapping = parse_padded_mapping(text)
        except ValueError:  # a program that was killed was writing it
            continue
        if mapping.path.startswith("/SYSV"):
            # Its number is no inode, though it is listed on the device of other shared memory.
            _, _, number = mapping.file
            mapping = replace(mapping, path=_SYSTEM_V, file=(-1, -1, number))
        yield _SharedMapping(mapping, since, until)


def _extend(whole: Mapping, piece: Mapping) -> None:
    whole.start = min(whole.start, piece.start)
    whole.end = max(whole.end, piece.end)
    whole.offset = min(whole.offset, piece.offset)


def with_shared_spaces(
    spaces: list[AddressSpace], records: Column, processes: Column, addresses: Column, eras: Column
) -> tuple[list[AddressSpace], Column]:
    """Returns the processes' spaces followed by the new ones, and each row's index among them."""
    spaces = list(spaces)
    row_spaces = processes.copy()
    rows_by_process = dict(groups(processes))
    space_by_view: dict[Hashable, int] = {}
    for process, own_records in groups(records["process"]):
        rows = rows_by_process.get(process, np.zeros(0, np.intp))
        rows = rows[sort_order(addresses[rows])]
        sorted_addresses = addresses[rows]
        for mapping, first_era, end_era in _shared_mappings(records[own_records]):
            bounds = np.array([mapping.start, mapping.end], np.uint64)
            low, high = np.searchsorted(sorted_addresses, bounds)
            inside = rows[low:high]
            inside = inside[(eras[inside] >= first_era) & (eras[inside] < end_era)]
            if not len(inside):
                continue
            # mprotect and munmap cut a mapping into pieces, which are still one view of the file.
            view = (process, mapping.file, mapping.start - mapping.offset)
            if view not in space_by_view:
                space_by_view[view] = len(spaces)
                spaces.append(AddressSpace(process, 0, [mapping]))
            space = space_by_view[view]
            _extend(spaces[space].mappings[0], mapping)
            row_spaces[inside] = space
    return spaces, row_spaces

"""Which of the model's rows fell in shared memory.

A space tells its mappings apart only by time, and a slot is too coarse for that. So each shared
mapping becomes a space of its own, which has just the rows that were made while it lasted.
"""

import os
from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np

from hwcount._util.columns import Column, groups, sort_order
from hwcount.process_map.address_spaces import AddressSpace, Mapping, parse_mapping

# Any process may attach it, so it is not to be taken for anonymous memory.
_SYSTEM_V = "System V shared memory"


def _mappings(records: Column) -> Iterator[tuple[Mapping, int, int]]:
    """With the era that each began in and the one that it did not reach, the oldest first."""
    for text, since, until in np.sort(records, order="since")[["text", "since", "until"]].tolist():
        try:
            mapping = parse_mapping(os.fsdecode(text.partition(b"\0")[0]))
        except ValueError:  # a program that was killed was writing it
            continue
        if mapping.path.startswith("/SYSV"):
            # Its number is no inode, though it is listed on the device of other shared memory.
            mapping = replace(mapping, path=_SYSTEM_V, file=(-1, -1, mapping.file[2]))
        yield mapping, since, until


def with_shared_spaces(
    spaces: list[AddressSpace], records: Column, processes: Column, addresses: Column, eras: Column
) -> tuple[list[AddressSpace], Column]:
    """The processes' spaces followed by the new ones, and each row's place among them."""
    spaces, places = [*spaces], processes.copy()
    rows_of, known = dict(groups(processes)), dict[Hashable, int]()
    for process, own in groups(records["process"]):
        rows = rows_of.get(process, np.zeros(0, np.intp))
        rows = rows[sort_order(addresses[rows])]
        rising = addresses[rows]
        for mapping, since, until in _mappings(records[own]):
            low, high = np.searchsorted(rising, np.array([mapping.start, mapping.end], np.uint64))
            inside = rows[low:high]
            inside = inside[(eras[inside] >= since) & (eras[inside] < until)]
            if not len(inside):
                continue
            # mprotect and munmap cut a mapping into pieces, which are still one view of the file.
            view = (process, mapping.file, mapping.start - mapping.offset)
            if view not in known:
                known[view] = len(spaces)
                spaces.append(AddressSpace(process, 0, [mapping]))
            whole = spaces[known[view]].mappings[0]
            whole.start, whole.end = min(whole.start, mapping.start), max(whole.end, mapping.end)
            whole.offset = min(whole.offset, mapping.offset)
            places[inside] = known[view]
    return spaces, places

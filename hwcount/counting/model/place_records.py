"""From the ledger's records of instructions to rows of counts. This module loads NumPy."""

import mmap
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, groups, number_rows
from hwcount.counting.model.place_names import name_instructions
from hwcount.counting.places import UNNAMED_CODE, PlaceRow
from hwcount.elf.faults import take_fault_notes
from hwcount.events.model import model_formula
from hwcount.kernel.dtypes import struct_dtype
from hwcount.kernel.shared.count_kinds import KINDS, MIX_KINDS
from hwcount.kernel.shared.ledger import STRUCTS, Ledger, Table
from hwcount.process_map.address_spaces import Mapping, Processes, parse_padded_mapping
from hwcount.process_map.binaries import open_if_unchanged
from hwcount.process_map.modules import CodeAddress, Modules
from hwcount.symbols.damage_notes import damage_notes


class _Instructions(NamedTuple):
    mappings: Column  # each one's record, or NO_RECORD
    ips: Column
    values: Column  # a column for each event


def _records(ledger: Ledger, table: Table, kinds: Sequence[str] = ()) -> Column:
    return np.frombuffer(ledger.records(table), struct_dtype(STRUCTS[table], {"counts": kinds}))


def _event_values(records: Column, names: Sequence[str]) -> Column:
    """Returns the part of each event's formula that a table has the terms for."""
    values = np.zeros((len(records), len(names)), np.int64)
    for column, name in enumerate(names):
        for factor, kind in model_formula(name).terms:
            if kind in (records.dtype.names or ()):
                values[:, column] += factor * records[kind].astype(np.int64)
    return values


def _sums(numbers: Column, count: int, values: Column) -> Column:
    sums = np.zeros((count, values.shape[1]), np.int64)
    for column in range(values.shape[1]):
        np.add.at(sums[:, column], numbers, values[:, column])
    return sums


def _read_instructions(ledger: Ledger, names: Sequence[str]) -> _Instructions:
    """Returns the records in which any of the events fell. An instruction may have many."""
    mixes = _records(ledger, Table.INSTRUCTIONS, KINDS[:MIX_KINDS])
    events = _records(ledger, Table.EVENTS, KINDS[MIX_KINDS:])
    mix_values = _event_values(mixes, names) * mixes["runs"].astype(np.int64)[:, None]
    values = np.concatenate([mix_values, _event_values(events, names)])
    counted = values.any(axis=1)
    mappings, ips = (np.append(mixes[field], events[field]) for field in ("mapping", "ip"))
    return _Instructions(mappings[counted], ips[counted], values[counted])


def _code_mapping(lines: Column, record: int, ips: Column, began_ns: int) -> Mapping | None:
    """Returns a mapping from its first page that ran: QEMU's may begin with a file's headers."""
    if not 0 <= record < len(lines):
        return None
    try:
        mapping = parse_padded_mapping(lines[record])
    except ValueError:  # a program that was killed was writing it
        return None
    start = max(int(ips.min()) & -mmap.PAGESIZE, mapping.start)
    offset = mapping.offset + start - mapping.start
    return replace(mapping, birth=began_ns, start=start, offset=offset)


class _ModuleCode(NamedTuple):
    """What ran of one module, in all the processes that had it."""

    place: CodeAddress  # any one in it
    addresses: list[Column]  # in its file
    values: list[Column]


def _module_rows(code: _ModuleCode, names: Sequence[str]) -> list[PlaceRow]:
    addresses = np.concatenate(code.addresses)
    distinct, firsts = number_rows(addresses)
    labels, label_numbers = name_instructions(code.place, addresses[firsts])
    sums = _sums(label_numbers[distinct], len(labels), np.concatenate(code.values))
    return [
        PlaceRow(*label, dict(zip(names, values, strict=True)))
        for label, values in zip(labels, sums.tolist(), strict=True)
    ]


def read_places(
    ledger: Ledger, names: Sequence[str], began_ns: int
) -> tuple[list[PlaceRow], list[str]]:
    """Returns rows by line for these modelled events, and notes on any names that are missing.

    `began_ns` is the time of day at which the run began. A binary that is newer gives no names.
    """
    instructions = _read_instructions(ledger, names)
    lines = _records(ledger, Table.MAPPINGS)["text"]
    rows = []
    code_by_file: dict[object, _ModuleCode] = {}
    with closing(Modules(Processes(), [], partial(open_if_unchanged, "/", 0))) as modules:
        for record, own in groups(instructions.mappings):
            ips, values = instructions.ips[own], instructions.values[own]
            if not (mapping := _code_mapping(lines, record, ips, began_ns)):
                sums = dict(zip(names, values.sum(axis=0).tolist(), strict=True))
                rows.append(PlaceRow(UNNAMED_CODE, None, None, None, sums))
                continue
            place = modules.places[modules.number(0, mapping, mapping.start)]
            code = code_by_file.setdefault((mapping.path, mapping.file), _ModuleCode(place, [], []))
            code.addresses.append(ips - np.uint64(place.bias % (1 << 64)))
            code.values.append(values)

        for code in code_by_file.values():
            rows += _module_rows(code, names)
    images = {place.image for place in modules.places if place.image}
    return rows, [*modules.notes(live=True), *damage_notes(images), *take_fault_notes()]

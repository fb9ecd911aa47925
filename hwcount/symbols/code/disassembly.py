"""The machine code of a run's busiest functions, for reports to annotate."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hwcount._util.columns import Column, groups
from hwcount.data.code import Disassembled, InstructionInfo, users_frame
from hwcount.decoding import architecture_named
from hwcount.decoding.instruction import MAX_INSTRUCTION_BYTES, Architecture
from hwcount.process_map.capture import Capture
from hwcount.process_map.modules import CodeAddress, Modules
from hwcount.symbols.code.names import CodeNames

MAX_FUNCTIONS = 100
MAX_TOTAL_INSTRUCTIONS = 5000
# Of a longer function, only the busiest instructions are kept, with a few on either side.
MAX_WHOLE_FUNCTION_INSTRUCTIONS = 200
_MAX_BUSY_INSTRUCTIONS = 60
_CONTEXT_INSTRUCTIONS = 5
_MAX_SCANNED_BYTES = 256 << 10


def place_weights(capture: Capture) -> Column:
    """Returns how busy each place was: its samples, or its share of the accesses and sharing."""
    place_count = len(capture.modules.places)
    if not capture.model:
        return np.bincount(capture.samples.code, minlength=place_count)
    totals = capture.model.instruction_totals

    def shares(counts: Column) -> Column:
        return np.bincount(totals.code, counts / max(counts.sum(), 1), place_count)

    weights: Column = shares(totals.accesses) + shares(totals.false + totals.true)
    return weights


def _busiest_functions(
    capture: Capture, code: Sequence[InstructionInfo]
) -> Iterator[tuple[int, list[CodeAddress]]]:
    """Yields the id of each function with its places. Both come the busiest first."""
    weights = place_weights(capture)
    used = np.flatnonzero(weights)
    used = used[np.argsort(-weights[used], kind="stable")]
    function_ids = np.array([instruction.function_id for instruction in code], np.int32)
    numbers = {function_id: used[rows] for function_id, rows in groups(function_ids[used])}
    ranked = sorted(numbers, key=lambda function_id: -weights[numbers[function_id]].sum())
    for function_id in ranked[:MAX_FUNCTIONS]:
        yield function_id, [capture.modules.places[number] for number in numbers[function_id]]


def _places_to_list(architecture: Architecture, places: list[CodeAddress]) -> list[CodeAddress]:
    """Returns the instructions to list, in order, given a function's places, the busiest first."""
    busiest = places[:_MAX_BUSY_INSTRUCTIONS]
    first = busiest[0]
    bounds = first.image.function_range(first.address) if first.image else None
    if not first.image or not bounds or bounds.size > _MAX_SCANNED_BYTES:
        by_address = {place.address: place for place in busiest}
        return [by_address[address] for address in sorted(by_address)]

    addresses = architecture.scan(
        first.image.read(bounds.start, bounds.size), bounds.start
    ).addresses
    if len(addresses) > MAX_WHOLE_FUNCTION_INSTRUCTIONS:
        kept: set[int] = set()
        for place in busiest:
            index = bisect_right(addresses, place.address) - 1
            kept.update(range(index - _CONTEXT_INSTRUCTIONS, index + _CONTEXT_INSTRUCTIONS + 1))
        addresses = [address for index, address in enumerate(addresses) if index in kept]
    return [replace(first, ip=address + first.bias) for address in addresses]


def _bytes_at(modules: Modules, place: CodeAddress) -> bytes:
    if place.image:
        return place.image.read(place.address, MAX_INSTRUCTION_BYTES)
    copy = modules.code_copy(place)
    return copy.code[place.ip - copy.address :][:MAX_INSTRUCTION_BYTES] if copy else b""


def disassemble(
    capture: Capture, code: Sequence[InstructionInfo], names: CodeNames
) -> dict[int, list[Disassembled]]:
    """Returns the disassembly of each of the busiest functions, keyed by its id."""
    architecture = architecture_named(capture.run.machine)
    if not architecture:
        return {}
    listings: dict[int, list[Disassembled]] = {}
    for function_id, places in _busiest_functions(capture, code):
        if sum(map(len, listings.values())) > MAX_TOTAL_INSTRUCTIONS:
            break
        for place in _places_to_list(architecture, places):
            if machine_code := _bytes_at(capture.modules, place):
                frames = names.name(place).frames
                frame = frames[users_frame(frames)]
                size, text = architecture.disassemble(machine_code, place.address)
                listing = listings.setdefault(function_id, [])
                listing.append(Disassembled(place.address, size, text, frame.file, frame.line))
    return listings

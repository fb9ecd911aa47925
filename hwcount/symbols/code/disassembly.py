"""The machine code of a run's busiest functions, for reports to annotate."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hwcount._util.columns import Column, groups
from hwcount.data.code import Disassembled, InstructionInfo, users_frame
from hwcount.decoding import architecture_named
from hwcount.decoding.instruction import Architecture
from hwcount.decoding.paths import MAX_INSTRUCTION
from hwcount.process_map.capture import Capture
from hwcount.process_map.modules import CodeAddress, Modules
from hwcount.symbols.code.names import CodeNames

MAX_ROUTINES, MAX_INSTRUCTIONS = 100, 5000
WHOLE_UP_TO = 200  # instructions; of a longer function, only those near its busiest are kept
_NEAR, _BUSIEST = 5, 60
_MAX_SCANNED = 256 << 10


def _weights(capture: Capture) -> Column:
    """For each place."""
    size = len(capture.modules.places)
    if not capture.model:
        return np.bincount(capture.samples.code, minlength=size)
    instruction_totals = capture.model.instruction_totals
    counts = (instruction_totals.accesses, instruction_totals.false + instruction_totals.true)
    busy, shared = (np.bincount(instruction_totals.code, c / max(c.sum(), 1), size) for c in counts)
    return busy + shared


def _instructions(
    architecture: Architecture, places: Sequence[CodeAddress]
) -> Iterator[CodeAddress]:
    """`places` are of one function, the busiest first."""
    first = places[0]
    span = first.image.function_range(first.address) if first.image else None
    if not first.image or not span or span[1] - span[0] > _MAX_SCANNED:
        yield from sorted(
            {p.address: p for p in places[:_BUSIEST]}.values(), key=lambda p: p.address
        )
        return
    starts = architecture.scan(first.image.read(span[0], span[1] - span[0]), span[0]).addresses
    hot = [bisect_right(starts, place.address) - 1 for place in places[:_BUSIEST]]
    near = {index + step for index in hot for step in range(-_NEAR, _NEAR + 1)}
    for index, start in enumerate(starts):
        if len(starts) <= WHOLE_UP_TO or index in near:
            yield replace(first, ip=start + first.bias)


def _bytes_at(modules: Modules, place: CodeAddress) -> bytes:
    if place.image:
        return place.image.read(place.address, MAX_INSTRUCTION)
    copy = modules.fragment(place)
    return copy.code[place.ip - copy.address :][:MAX_INSTRUCTION] if copy else b""


def disassemble(
    capture: Capture, code: Sequence[InstructionInfo], names: CodeNames
) -> dict[int, list[Disassembled]]:
    """By routine."""
    architecture, modules = architecture_named(capture.run.machine), capture.modules
    weights, routines = _weights(capture), np.array([c.function_id for c in code], np.int32)
    seen = np.flatnonzero(weights)
    seen = seen[np.argsort(-weights[seen], kind="stable")]
    ranked = sorted(groups(routines[seen]), key=lambda group: -weights[seen[group[1]]].sum())
    found: dict[int, list[Disassembled]] = {}
    for function_id, rows in ranked[:MAX_ROUTINES]:
        if not architecture or sum(map(len, found.values())) > MAX_INSTRUCTIONS:
            break
        for place in _instructions(architecture, [modules.places[n] for n in seen[rows]]):
            if machine_code := _bytes_at(modules, place):
                frames = names.name(place).frames
                _, file, line, _ = frames[users_frame(frames)]
                size, text = architecture.spell(machine_code, place.address)
                found.setdefault(function_id, []).append(
                    Disassembled(place.address, size, text, file, line)
                )
    return found

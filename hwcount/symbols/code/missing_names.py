"""Why busy code has no lines or no variables, where the cause is in how it was built."""

import os
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hwcount._util.columns import Column
from hwcount.data.code import InstructionInfo
from hwcount.elf import Image
from hwcount.elf.dwarf.unit import Unit
from hwcount.process_map.capture import Capture
from hwcount.symbols.code.disassembly import place_weights

_MIN_NOTED_PART = 0.01  # of the run
_ASSEMBLY = 0x8001  # as DW_AT_language
# A unit that has none of these was built for its lines alone.
_TAGS_OF_DATA = {
    f"DW_TAG_{name}"
    for name in ("base_type", "pointer_type", "structure_type", "formal_parameter", "imported_unit")
}


def _weights_of_own_code(capture: Capture, code: Sequence[InstructionInfo]) -> Column:
    """Returns each place's part of the run. A runtime's part goes to the code that called it."""
    is_own = np.array([not all(frame.library for frame in one.frames) for one in code], bool)
    weights = place_weights(capture)
    own: Column = np.where(is_own, weights / max(weights.sum(), 1), 0)
    samples = capture.samples
    counts = np.bincount(samples.callers[~is_own[samples.code]])
    for chain in np.flatnonzero(counts):
        caller = next((number for number in capture.call_chains[chain] if is_own[number]), None)
        if caller is not None:
            own[caller] += counts[chain] / len(samples)
    return own


def _without_dwarf(image: Image) -> str:
    if not image.debug and (link := image.elf.get_dwarf_link()):
        name = os.fsdecode(link.filename)
        return f"has no lines or fields, because its separate debug file {name} was not found."
    if not (image.debug or image).elf.has_section(".symtab"):
        return "has no lines or fields, and few function names, because it is stripped."
    return "has no lines or fields, because it was built without -g or stripped of what -g adds."


def _has_only_lines(unit: Unit) -> bool:
    is_assembly = unit.get_top_DIE().number("DW_AT_language") == _ASSEMBLY
    return not is_assembly and unit.tags.isdisjoint(_TAGS_OF_DATA)


def _lack_at(image: Image, address: int) -> str | None:
    """Returns the end of a sentence about the binary, if it lacks names for this instruction."""
    if not image.dwarf:
        return _without_dwarf(image)
    if not (unit := image.dwarf.unit_at(address)):
        is_function = image.functions.at(address) is not None  # and not the linker's stub
        lack = "has no lines or fields for some functions, because they were built without -g."
        return lack if is_function else None
    if (full_unit := image.dwarf.full_unit(unit)) and _has_only_lines(full_unit):
        return "has code with lines but no variables or fields, as -g1 gives. Build it with -g."
    return None


def missing_name_notes(capture: Capture, code: Sequence[InstructionInfo]) -> list[str]:
    """A damaged binary is left out: it has a note of its own, and may only seem to lack names."""
    weights = _weights_of_own_code(capture, code)
    by_function: dict[int, list[int]] = defaultdict(list)
    for number in np.flatnonzero(weights).tolist():
        by_function[code[number].function_id].append(number)
    parts: dict[str, float] = defaultdict(float)
    for numbers in by_function.values():
        place = capture.modules.places[numbers[0]]
        if (image := place.image) and not image.damage.causes:
            with image.damage.noting("DWARF"):
                if lack := _lack_at(image, place.address):
                    parts[f"{code[numbers[0]].module} {lack}"] += weights[numbers].sum()
    return sorted(note for note, part in parts.items() if part >= _MIN_NOTED_PART)

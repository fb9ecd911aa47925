"""Marking the code that tells of waits: spin loops, and calls into a runtime."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from hwcount._util.columns import Column, number_rows
from hwcount.data.capabilities import Evidence
from hwcount.data.code import InstructionInfo, SpinPart
from hwcount.decoding import architecture_named
from hwcount.decoding.calls import first_argument, slot_called_before
from hwcount.decoding.instruction import MAX_INSTRUCTION_BYTES, Architecture, Flow
from hwcount.decoding.paths import Function, PathInstruction
from hwcount.decoding.spin_loops import MAX_LOOP_INSTRUCTIONS, is_pause, is_spin_loop
from hwcount.elf import Image
from hwcount.elf.imports import imported_name
from hwcount.process_map.capture import Capture
from hwcount.process_map.modules import CodeAddress
from hwcount.symbols.code.names import CodeNames
from hwcount.symbols.demangling import OPENMP_BODY, demangle

# A wait that matters puts many samples on a few instructions, so only the busiest are tried.
_MAX_TRIED_PLACES = 200
_MAX_FUNCTION_BYTES = 1 << 17
# A pause is slow, so a loop that goes round is mostly interrupted just after it. A loop that is
# only passed has up to half of its interrupts there, and next to none if anything in it stalls.
_MIN_AFTER_PAUSE_PART = 0.02
_SURE_AFTER_PAUSE_PART = 0.8
_MIN_INTERRUPTS = 20


class _SpinLoops:
    def __init__(self, architecture: Architecture, capture: Capture) -> None:
        self._architecture = architecture
        self._interrupts: Counter[tuple[Image | None, int]] = Counter()  # by address
        for number, count in capture.interrupts.items():
            place = capture.modules.places[number]
            self._interrupts[place.image, place.address] += count
        self._functions: dict[tuple[Image, int], Function] = {}
        self.parts: dict[tuple[Image | None, int], SpinPart | None] = {}  # by address

    def _loop_through(self, image: Image, address: int) -> list[PathInstruction]:
        bounds = image.function_range(address)
        if not bounds or bounds.size > _MAX_FUNCTION_BYTES:
            return []
        if (image, bounds.start) not in self._functions:
            code = image.read(bounds.start, bounds.size)
            self._functions[image, bounds.start] = Function(self._architecture, code, bounds.start)
        return self._functions[image, bounds.start].shortest_loop(address, MAX_LOOP_INSTRUCTIONS)

    def _has_frame_pointer(self, image: Image, address: int) -> bool:
        rule = image.unwind_rule(address)
        register = self._architecture.dwarf_registers.get(rule.cfa_register) if rule else None
        return register == self._architecture.frame_pointer

    def _parts_of(self, image: Image, loop: list[PathInstruction]) -> dict[int, SpinPart]:
        """Returns the part that each address has in a spin, or none if the loop is only passed."""
        architecture = self._architecture
        parts: dict[int, SpinPart] = {
            one.address: "pause" if is_pause(architecture, one) else "loop" for one in loop
        }
        after_pauses = [
            following
            for address, following in pairwise([*parts, loop[0].address])
            if parts[address] == "pause"
        ]
        interrupts = sum(self._interrupts[image, address] for address in parts)
        # Where a CPU stops before a stall, an interrupt after a pause may be a miss of the load.
        if not after_pauses or architecture.stops_before_stall or interrupts < _MIN_INTERRUPTS:
            return parts
        paused = sum(self._interrupts[image, address] for address in after_pauses) / interrupts
        if paused < _MIN_AFTER_PAUSE_PART:
            return {}
        if paused >= _SURE_AFTER_PAUSE_PART:
            # If paths join there, these samples could not be charged to the pause itself.
            parts.update(dict.fromkeys(after_pauses, "pause"))
        return parts

    def look_at(self, image: Image, address: int) -> None:
        if (image, address) in self.parts:
            return
        architecture = self._architecture
        loop = self._loop_through(image, address)
        if loop and is_spin_loop(architecture, loop, self._has_frame_pointer(image, address)):
            parts = self._parts_of(image, loop)
            for one in loop:
                self.parts[image, one.address] = parts.get(one.address)
            return
        code = image.read(address, MAX_INSTRUCTION_BYTES)
        if code and is_pause(architecture, PathInstruction(address, code, Flow.NEXT)):
            self.parts[image, address] = "pause"  # in a loop that makes calls


def _calls_into_runtimes(
    capture: Capture, code: Sequence[InstructionInfo], firsts: Column, chains: Column
) -> set[int]:
    _, rows = number_rows(firsts, chains)
    calls = set(zip(firsts[rows].tolist(), chains[rows].tolist(), strict=True))
    pairs = {(first, capture.call_chains[chain][0]) for first, chain in calls if chain}
    for chain in {chain for _, chain in calls}:
        pairs.update(pairwise(capture.call_chains[chain]))
    return {
        outer
        for inner, outer in pairs
        if code[inner].frames[-1].library and code[inner].module != code[outer].module
    }


def _callee(architecture: Architecture, place: CodeAddress) -> str | None:
    """A runtime's entry point often ends in a jump, and so is missing from the stack."""
    if not place.image:
        return None
    slot = slot_called_before(architecture, place.image.read, place.address + 1)
    name = None if slot is None else imported_name(place.image, slot)
    return demangle(name) if name else None


def _at_its_pragma(
    architecture: Architecture, place: CodeAddress, call: InstructionInfo, names: CodeNames
) -> InstructionInfo:
    """gcc gives the call that opens a parallel region some earlier line, but not its body."""
    image, frame = place.image, call.frames[0]
    bounds = image.function_range(place.address) if image and frame.line else None
    if not image or not bounds or bounds.size > _MAX_FUNCTION_BYTES:
        return call
    after = place.address + 1
    body = first_argument(architecture, image.read, bounds.start, after)
    symbol = image.functions.at(body) if body else None
    if not symbol or not OPENMP_BODY.search(symbol.name):
        return call
    for first in names.frames_with_lines(image, symbol.address, symbol.name)[-1:]:
        frame = frame._replace(file=first.file, line=first.line)
    return replace(call, frames=[frame, *call.frames[1:]])


def with_waiting_code(
    capture: Capture, code: Sequence[InstructionInfo], names: CodeNames
) -> list[InstructionInfo]:
    architecture = architecture_named(capture.run.machine)
    marked, places, samples = list(code), capture.modules.places, capture.samples
    if not architecture:
        return marked
    firsts, chains = samples.code, samples.callers
    if capture.scheduling:
        firsts = np.append(firsts, capture.scheduling.stacks.code)
        chains = np.append(chains, capture.scheduling.stacks.callers)
    for number in _calls_into_runtimes(capture, code, firsts, chains):
        callee = _callee(architecture, places[number])
        marked[number] = replace(code[number], callee=callee)
        if callee and callee.startswith("GOMP_parallel"):
            marked[number] = _at_its_pragma(architecture, places[number], marked[number], names)
    if capture.run.capabilities.evidence is not Evidence.CLOCK_SAMPLES:
        return marked

    loops = _SpinLoops(architecture, capture)
    counts = np.bincount(samples.code)
    for number in np.argsort(-counts)[:_MAX_TRIED_PLACES].tolist():
        if counts[number] and (image := places[number].image):
            loops.look_at(image, places[number].address)
    for number, place in enumerate(places):
        if part := loops.parts.get((place.image, place.address)):
            marked[number] = replace(marked[number], spin=part)
    return marked

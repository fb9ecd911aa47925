"""Data addresses for samples that carry only registers and a little of the stack."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, Table, groups
from hwcount.data.tables import Accesses
from hwcount.decoding.formulas import Evaluator
from hwcount.decoding.instruction import Architecture
from hwcount.decoding.recipes import AddressPlan, make_recipe
from hwcount.kernel.perf.records import Records
from hwcount.process_map.modules import CodeAddress, Modules
from hwcount.process_map.register_snapshots import RegisterSnapshots, take_glimpses
from hwcount.process_map.unwinding import Frames, StackCopies, Unwinder
from hwcount.sources.addresses.batch import Batch, ObservedMemory
from hwcount.sources.addresses.code_window import Listings

CALLER_DEPTH = 6
# Each pass of learning follows one more pointer: p, then p->q.
LEARNING_PASSES = 2
_MIN_ADDRESS = 4096
_UNTAGGED = np.uint64((1 << 56) - 1)  # arm64 ignores the top byte of an address


class Reading(NamedTuple):
    recipe: AddressPlan
    function: int  # its address


@dataclass(frozen=True)
class Recovered(Table):
    code: Column
    callers: Column
    understood: Column
    stack_pointer: Column


def no_accesses() -> Accesses:
    kinds = (np.int32, np.int32, np.uint64, np.uint16, np.uint8, bool)
    return Accesses(*(np.empty(0, kind) for kind in kinds))


class Recovery:
    def __init__(self, architecture: Architecture, modules: Modules, unwinder: Unwinder) -> None:
        self._architecture, self._modules, self._unwinder = architecture, modules, unwinder
        self._register_numbers = {name: n for n, name in enumerate(architecture.registers)}
        self._listings = Listings(architecture, modules)
        self.register_snapshots: list[RegisterSnapshots] = []
        self._readings: dict[int, Reading | None] = {}

    def _read_code(self, place: CodeAddress) -> Reading | None:
        if not (found := self._listings.path(place)):
            return None
        architecture, image = self._architecture, place.image
        rule = image.unwind_rule(place.address) if image and found.in_function else None
        base = architecture.dwarf_registers.get(rule.cfa_register) if rule else None
        recipe = make_recipe(architecture, found.path, base == architecture.frame_pointer)
        return Reading(recipe, found.start)

    def _reading(self, number: int) -> Reading | None:
        if number not in self._readings:
            self._readings[number] = self._read_code(self._modules.places[number])
        return self._readings[number]

    def _beside(self, number: int, ip: int) -> int:
        place = self._modules.places[number]
        return self._modules.number(place.space, place.mapping, ip)

    def recover(self, records: Records, spaces: Column) -> tuple[Recovered, Accesses]:
        samples, architecture = records.samples, self._architecture
        words = np.frombuffer(records.buffer, np.uint64, records.length // 8)
        times, tids = samples["time"].astype(np.int64), samples["tid"].astype(np.uint64)
        registers_at = (samples["registers"] // 8).astype(np.int64)
        places = self._modules.locate(spaces, samples["ip"], times)

        self.register_snapshots.append(
            take_glimpses(samples, words, places, len(architecture.registers))
        )

        def register(name: str | None) -> Column:
            if name is None:
                return np.zeros(len(samples), np.uint64)
            return np.where(registers_at, words[registers_at + self._register_numbers[name]], 0)

        sp = register(architecture.stack_pointer)
        stacks = StackCopies(sp, samples["stack"], samples["stack_size"].astype(np.uint64))
        nothing = ObservedMemory(*(np.empty(0, kind) for kind in (np.uint64, np.int64, np.uint64)))
        work = []
        for number, rows in groups(np.where(registers_at, places, -1)):
            if number >= 0 and (reading := self._reading(number)):
                state = (registers_at[rows], stacks.take(rows), tids[rows], times[rows])
                batch = Batch(words, self._register_numbers, *state, reading.function, nothing)
                work.append((number, rows, reading.recipe, batch))
        for _ in range(LEARNING_PASSES):
            _learn([(recipe, batch) for _, _, recipe, batch in work])

        codes, understood = places.copy(), np.zeros(len(samples), bool)
        found = [no_accesses()]
        for number, rows, recipe, batch in work:
            codes[rows] = self._beside(number, recipe.ip)
            understood[rows] = recipe.understood
            evaluate = Evaluator(batch)
            for probe in filter(None, (recipe.charged, *recipe.witnesses)):
                addresses, valid = evaluate(probe.address)
                addresses = addresses & _UNTAGGED
                valid = valid & (addresses >= _MIN_ADDRESS)
                if probe is recipe.charged:
                    understood[rows] = valid
                kept = rows[valid].astype(np.int32)
                found.append(
                    Accesses(
                        kept,
                        np.full(len(kept), self._beside(number, probe.ip), np.int32),
                        addresses[valid],
                        np.full(len(kept), probe.size, np.uint16),
                        np.full(len(kept), probe.op, np.uint8),
                        np.full(len(kept), probe is recipe.charged),
                    )
                )
        accesses = Accesses.join(found)

        fp, link = register(architecture.frame_pointer), register(architecture.link_register)
        rows = np.flatnonzero(np.bincount(accesses.sample))
        frames = Frames(spaces, times, places, sp, fp, link).take(rows)
        callers = np.zeros(len(samples), np.int32)
        callers[rows] = self._unwinder.unwind(
            frames, stacks.take(rows), words, CALLER_DEPTH, with_first=False
        )
        return Recovered(codes, callers, understood, sp), accesses


def _learn(work: list[tuple[AddressPlan, Batch]]) -> None:
    seen = []
    for recipe, batch in work:
        evaluate = Evaluator(batch)
        for place, formula in recipe.lessons:
            address, value = evaluate(place.address), evaluate(formula)
            valid = address.valid & value.valid
            seen.append(
                (batch.key(place, address.values)[valid], batch.times[valid], value.values[valid])
            )
    if seen:
        learnt = ObservedMemory(*map(np.concatenate, zip(*seen, strict=True)))
        for _, batch in work:
            batch.learnt = learnt

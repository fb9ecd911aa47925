"""Data addresses for samples that carry only registers and a little of the stack."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, Table, groups
from hwcount.data.tables import Accesses, LoadBases
from hwcount.decoding.address_plans import AddressFormula, AddressPlan, plan_addresses
from hwcount.decoding.formulas import Evaluator
from hwcount.decoding.instruction import Architecture
from hwcount.decoding.joins import Condition
from hwcount.kernel.perf.records import Records
from hwcount.process_map.modules import CodeAddress, Modules
from hwcount.process_map.register_snapshots import RegisterSnapshots, take_snapshots
from hwcount.process_map.stack_copies import StackCopies
from hwcount.sources.addresses.batch import ObservedMemory, SampleBatch
from hwcount.sources.addresses.code_window import CodeWindows

# Each pass of observing memory follows one more pointer: p, then p->q.
OBSERVING_PASSES = 2
WITHOUT_TAG = np.uint64((1 << 56) - 1)  # arm64 ignores the top byte of an address
_MIN_ADDRESS = 4096


@dataclass(frozen=True)
class Recovered(Table):
    """This has a row for each sample. The first two columns are those of `Samples`."""

    code: Column
    understood: Column
    stack_pointer: Column


class _PlanInFunction(NamedTuple):
    plan: AddressPlan
    function_start: int
    # At a join, the samples in which the condition holds have a plan of their own.
    conditional: tuple[Condition, AddressPlan] | None = None


class _PlannedBatch(NamedTuple):
    """These are the samples at one place, with the plan for them."""

    place: CodeAddress
    rows: Column  # in the chunk of samples
    plan: AddressPlan
    samples: SampleBatch


def _no_accesses() -> Accesses:
    return Accesses(
        sample=np.empty(0, np.int32),
        code=np.empty(0, np.int32),
        address=np.empty(0, np.uint64),
        size=np.empty(0, np.uint16),
        op=np.empty(0, np.uint8),
        charged=np.empty(0, bool),
    )


class _SampleChunk:
    """This holds the columns of one chunk of records that recovery needs."""

    def __init__(self, records: Records, architecture: Architecture) -> None:
        samples = records.samples
        self.words = np.frombuffer(records.buffer, np.uint64, records.length // 8)
        self.times = samples["time"].astype(np.int64)
        self._tids = samples["tid"].astype(np.uint64)
        self._registers_at = (samples["registers"] // 8).astype(np.int64)
        self._register_positions = {name: n for n, name in enumerate(architecture.registers)}
        self.has_registers = self._registers_at != 0
        self.stacks = StackCopies(
            pointer=self.register(architecture.stack_pointer),
            offset=samples["stack"],
            size=samples["stack_size"].astype(np.uint64),
        )

    def register(self, name: str) -> Column:
        """Returns a register's value in each sample, or 0 where there is none."""
        values = self.words[self._registers_at + self._register_positions[name]]
        return np.where(self.has_registers, values, 0)

    def batch(self, rows: Column, function_start: int, observed: ObservedMemory) -> SampleBatch:
        return SampleBatch(
            words=self.words,
            register_positions=self._register_positions,
            registers_at=self._registers_at[rows],
            stacks=self.stacks.take(rows),
            tids=self._tids[rows],
            times=self.times[rows],
            function_start=function_start,
            observed=observed,
        )


def _observe_memory(batches: list[_PlannedBatch]) -> None:
    """Gathers what the samples show of slots in memory, and gives it to every batch."""
    keys, times, values = [], [], []
    for batch in batches:
        evaluate = Evaluator(batch.samples)
        for slot, formula in batch.plan.observed_slots:
            address, value = evaluate(slot.address), evaluate(formula)
            valid = address.valid & value.valid
            keys.append(batch.samples.slot_keys(slot, address.values)[valid])
            times.append(batch.samples.times[valid])
            values.append(value.values[valid])
    if not keys:
        return
    observed = ObservedMemory(np.concatenate(keys), np.concatenate(times), np.concatenate(values))
    for batch in batches:
        batch.samples.observed = observed


class Recovery:
    """Works out the accesses of a run's samples, one chunk at a time."""

    def __init__(self, architecture: Architecture, modules: Modules) -> None:
        self._architecture = architecture
        self._modules = modules
        self._windows = CodeWindows(architecture, modules)
        self._plans: dict[int, _PlanInFunction | None] = {}  # by place
        self.register_snapshots: list[RegisterSnapshots] = []  # one table for each chunk
        self.load_bases: list[LoadBases] = []  # these count samples from the first chunk's first
        self.interrupts: Counter[int] = Counter()  # by place, before samples are charged
        self._samples_done = 0

    def _has_frame_pointer(self, place: CodeAddress) -> bool:
        rule = place.image.unwind_rule(place.address) if place.image else None
        if not rule or rule.is_outermost:
            return False
        cfa_register = self._architecture.dwarf_registers.get(rule.cfa_register)
        return cfa_register == self._architecture.frame_pointer

    def _make_plan(self, place: CodeAddress) -> _PlanInFunction | None:
        window = self._windows.around(place)
        if not window:
            return None
        has_frame_pointer = bool(window.function) and self._has_frame_pointer(place)
        plan = plan_addresses(self._architecture, window.path, has_frame_pointer)
        way = self._windows.way_through_access(place, window)
        if not way:
            return _PlanInFunction(plan, window.start)
        own_plan = plan_addresses(self._architecture, way.path, has_frame_pointer)
        return _PlanInFunction(plan, window.start, (way.condition, own_plan))

    def _plan_batches(self, chunk: _SampleChunk, places: Column) -> list[_PlannedBatch]:
        """Groups the samples by place, leaving out those without registers or without code."""
        nothing_observed = ObservedMemory.empty()
        batches = []
        for number, rows in groups(np.where(chunk.has_registers, places, -1)):
            if number < 0:
                continue
            place = self._modules.places[number]
            if number not in self._plans:
                self._plans[number] = self._make_plan(place)
            if not (found := self._plans[number]):
                continue
            parts = [(rows, found.plan)]
            if found.conditional:
                condition, own_plan = found.conditional
                samples = chunk.batch(rows, found.function_start, nothing_observed)
                holds = condition.holds(samples.register)
                parts = [(rows[holds], own_plan), (rows[~holds], found.plan)]
            for part, plan in parts:
                if len(part):
                    samples = chunk.batch(part, found.function_start, nothing_observed)
                    batches.append(_PlannedBatch(place, part, plan, samples))
        return batches

    def _place_near(self, place: CodeAddress, ip: int) -> int:
        """Returns the number of the place at `ip`, in the same mapping as this one."""
        return self._modules.number(place.space, place.mapping, ip)

    def _evaluate_access(
        self, batch: _PlannedBatch, evaluate: Evaluator, access: AddressFormula, charged: bool
    ) -> Accesses:
        """Returns a row for each sample of the batch in which the address can be worked out."""
        addresses, valid = evaluate(access.address)
        addresses = addresses & WITHOUT_TAG
        valid = valid & (addresses >= _MIN_ADDRESS)
        rows = batch.rows[valid].astype(np.int32)
        return Accesses(
            sample=rows,
            code=np.full(len(rows), self._place_near(batch.place, access.ip), np.int32),
            address=addresses[valid],
            size=np.full(len(rows), access.size, np.uint16),
            op=np.full(len(rows), access.op, np.uint8),
            charged=np.full(len(rows), charged),
        )

    def _keep_load_bases(
        self, batch: _PlannedBatch, evaluate: Evaluator, understood: Column
    ) -> None:
        lost = ~understood[batch.rows]
        if batch.plan.load_base and lost.any():
            addresses, valid = evaluate(batch.plan.load_base)
            addresses = addresses & WITHOUT_TAG
            kept = lost & valid & (addresses >= _MIN_ADDRESS)
            samples = (self._samples_done + batch.rows[kept]).astype(np.int32)
            self.load_bases.append(LoadBases(samples, addresses[kept]))

    def recover(self, records: Records, spaces: Column) -> tuple[Recovered, Accesses]:
        """Returns what was worked out for these samples. `spaces` has the address space of each."""
        chunk = _SampleChunk(records, self._architecture)
        places = self._modules.locate(spaces, records.samples["ip"], chunk.times)
        self.register_snapshots.append(
            take_snapshots(records.samples, chunk.words, places, len(self._architecture.registers))
        )
        batches = self._plan_batches(chunk, places)
        for _ in range(OBSERVING_PASSES):
            _observe_memory(batches)

        charged_places = places.copy()
        understood = np.zeros(len(places), bool)
        parts = [_no_accesses()]
        for batch in batches:
            plan, evaluate = batch.plan, Evaluator(batch.samples)
            self.interrupts[int(places[batch.rows[0]])] += len(batch.rows)
            charged_places[batch.rows] = self._place_near(batch.place, plan.ip)
            if plan.charged:
                charged = self._evaluate_access(batch, evaluate, plan.charged, charged=True)
                understood[charged.sample] = True
                parts.append(charged)
            else:
                understood[batch.rows] = plan.understood
            self._keep_load_bases(batch, evaluate, understood)
            for nearby in plan.nearby_accesses:
                parts.append(self._evaluate_access(batch, evaluate, nearby, charged=False))
        self._samples_done += len(places)
        return Recovered(charged_places, understood, chunk.stacks.pointer), Accesses.join(parts)

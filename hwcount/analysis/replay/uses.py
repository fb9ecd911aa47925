"""What each thread does to some cache lines, in the form that a replay needs."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hwcount._util.columns import Column, distinct_values, number_rows
from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.reasons import TRUE, Reason
from hwcount.analysis.group_sums import evenly_thinned, largest_first
from hwcount.data.access_ops import WRITE
from hwcount.data.recording import Recording
from hwcount.data.types import Step, is_subscript

# These bound the work for one object.
_MAX_ACCESSES = 100_000
_MAX_USES = 1500
# The class was decided for many bytes at once, since each has too few samples.
_TRUE_IN_BULK = (
    Reason.INSTRUCTION_SHARES_BYTES,
    Reason.PERIODIC_SAME_BYTES,
    Reason.OBJECT_MOSTLY_TRUE,
)


@dataclass(frozen=True)
class Use:
    """One instruction's accesses to one address, in one thread."""

    access: int  # one of them, as a row of the recording
    weight: float  # how often they were seen, or how often they missed
    thread: int
    actor: Hashable  # who makes them in a replay: see `_with_actors`
    code: int
    writes: bool
    reason: Reason
    is_own: bool  # it is of the object in question, and not of a neighbour
    block: int
    offset: int  # in the block
    memory: int
    position: int  # in that memory
    size: int
    instance: int  # the position of what the first of its steps names
    steps: tuple[Step, ...]

    @property
    def address(self) -> tuple[int, int]:
        return self.memory, self.position

    @property
    def is_true(self) -> bool:
        return self.reason.sharing_class == TRUE

    @property
    def element(self) -> Hashable:
        """The innermost element of an array that holds it, or else its variable."""
        depths = [depth for depth, step in enumerate(self.steps) if is_subscript(step)]
        return self.block, self.instance, self.steps[1 : max(depths, default=0) + 1]


def _distinct_uses(recording: Recording, rows: Column, reasons: Column) -> tuple[Column, Column]:
    accesses = recording.accesses
    threads = recording.samples.thread[accesses.sample[rows]]
    manners, _ = number_rows(threads, accesses.code[rows], accesses.op[rows], reasons[rows])
    return number_rows(accesses.address[rows], manners, recording.access_blocks[rows])


def _on_busiest_lines(lines: Column, weights: Column) -> Column:
    """Returns the numbers of at most _MAX_USES uses. A line's uses are kept or left together."""
    numbers, _ = number_rows(lines)
    ranks = np.argsort(largest_first(np.bincount(numbers, weights)))
    chosen: Column = np.lexsort((-weights, ranks[numbers]))[:_MAX_USES]
    return chosen


def _describe(recording: Recording, row: int, weight: float, reason: int, is_own: bool) -> Use:
    accesses, blocks = recording.accesses, recording.blocks
    block, address = int(recording.access_blocks[row]), int(accesses.address[row])
    offset = address - int(blocks.address[block])
    position = int(blocks.position[block]) + offset
    thread = int(recording.samples.thread[accesses.sample[row]])
    return Use(
        access=row,
        weight=weight,
        thread=thread,
        actor=thread,
        code=int(accesses.code[row]),
        writes=bool(accesses.op[row] & WRITE),
        reason=list(Reason)[reason],
        is_own=is_own,
        block=block,
        offset=offset,
        memory=int(blocks.memory[block]),
        position=position,
        size=max(int(accesses.size[row]), 1),
        instance=position - (address - recording.instance_start(row)),
        steps=tuple(recording.steps(row)),
    )


def grouped(uses: Iterable[Use], key: Callable[[Use], Hashable]) -> list[list[Use]]:
    groups: dict[Hashable, list[Use]] = defaultdict(list)
    for use in uses:
        groups[key(use)].append(use)
    return list(groups.values())


def weight_of(uses: Iterable[Use]) -> float:
    return sum(use.weight for use in uses)


def regular_threads(uses: Sequence[Use]) -> set[int]:
    """Returns the threads that have more than a stray part in these uses."""
    weights: dict[int, float] = defaultdict(float)
    for use in uses:
        weights[use.thread] += use.weight
    least = thresholds.STRAY_THREAD_PART * max(weights.values(), default=0)
    return {thread for thread, weight in weights.items() if weight >= least}


def _has_hidden_stores(uses: Sequence[Use]) -> bool:
    """A store is seldom sampled. So a few, among several threads' reads, stand for many."""
    store_part = weight_of(use for use in uses if use.writes) / weight_of(uses)
    least, most = thresholds.HIDDEN_STORE_PARTS
    return least <= store_part <= most and len(regular_threads(uses)) > 1


def are_truly_shared(uses: Sequence[Use]) -> bool:
    for own in grouped(uses, lambda use: use.address):
        writers = {use.actor for use in own if use.writes}
        if len(writers) > 1 or _has_hidden_stores(own):
            return True
    return 2 * weight_of(use for use in uses if use.is_true) > weight_of(uses)


def _with_overlaps_joined(uses: Sequence[Use]) -> list[Use]:
    """Truly shared bytes cannot be moved apart, so a use that begins in another goes with it."""
    joined = []
    lower: Use | None = None
    for use in sorted(uses, key=lambda use: use.address):
        overlaps = (
            lower and lower.memory == use.memory and use.position < lower.position + lower.size
        )
        if use.is_true and lower and overlaps and use.position > lower.position:
            use = replace(
                use,
                offset=lower.offset,
                position=lower.position,
                instance=lower.instance,
                steps=lower.steps,
            )
        elif use.is_true:
            lower = use
        joined.append(use)
    return joined


def _is_private(uses: Sequence[Use]) -> bool:
    """Returns whether one address is written, and belongs to one thread at a time."""
    writers = {use.thread for use in uses if use.writes}
    true_weight = weight_of(use for use in uses if use.is_true)
    is_shared = true_weight >= thresholds.MIN_SHARED_BYTES_PART * weight_of(uses)
    is_shared = is_shared or _has_hidden_stores(uses)
    return bool(writers) and not is_shared and regular_threads(uses) <= writers


def _with_actors(uses: Sequence[Use], line_size: int) -> list[Use]:
    """A replay has no times, so threads that had an address in turn must count as one actor.

    That is the busiest of them. If it then has a whole line, as under a dynamic schedule, each
    element gets an actor of its own.
    """
    busyness = {own[0].thread: weight_of(own) for own in grouped(uses, lambda use: use.thread)}
    result = []
    for on_line in grouped(uses, lambda use: (use.memory, use.position // line_size)):
        addresses = grouped(on_line, lambda use: use.address)
        owners = {
            own[0].address: max(regular_threads(own), key=lambda thread: busyness[thread])
            for own in addresses
            if _is_private(own)
        }
        # What is only read goes round with the element that it is in, as a goroutine's data does.
        moving = {
            own[0].element
            for own in addresses
            if own[0].steps and own[0].address in owners and len(regular_threads(own)) > 1
        }
        passes_round = len(set(owners.values())) == 1 and len(regular_threads(on_line)) > 1
        passes_round &= all(
            use.address in owners or (len(moving) > 1 and use.element in moving and not use.writes)
            for use in on_line
        )
        has_elements = len({use.element for use in on_line}) > 1
        for use in on_line:
            actor: Hashable = owners.get(use.address, use.thread)
            if passes_round:
                actor = use.element if use.steps and has_elements else use.address
            result.append(replace(use, actor=actor))
    return result


def _in_all_threads(uses: Sequence[Use]) -> list[Use]:
    """Bytes that are shared, but too thinly sampled to show it, would seem to have one user."""
    added = []
    for same_code in grouped(uses, lambda use: use.code):
        threads = sorted(regular_threads(same_code))
        for number, use in enumerate(same_code):
            others = [thread for thread in threads if thread != use.thread]
            if others and use.reason in _TRUE_IN_BULK:
                other = others[number % len(others)]
                added.append(replace(use, thread=other, actor=other))
    return added


def _unseen_hits(uses: Sequence[Use], line_size: int) -> list[Use]:
    """The model records no hit. But its miss is true only if the thread goes on to use what another
    wrote, so a true miss on bytes that no other writes stands for such a read too."""
    added = []
    for on_line in grouped(uses, lambda use: (use.memory, use.position // line_size)):
        writes = [use for use in on_line if use.writes]
        for use in on_line:
            if use.reason is not Reason.MODEL_TRUE:
                continue
            theirs = [other for other in writes if other.thread != use.thread]
            if not theirs or any(other.address == use.address for other in theirs):
                continue
            written = max(theirs, key=lambda other: (other.is_true, other.weight))
            own_writes = {other.address for other in writes if other.thread == use.thread}
            if not use.writes and written.address in own_writes:
                continue  # a write after a read is no hit, so that use was seen
            added.append(
                replace(
                    written,
                    weight=use.weight,
                    thread=use.thread,
                    actor=use.actor,
                    code=use.code,
                    writes=False,
                )
            )
    return added


def read_uses(
    recording: Recording,
    own: Column,
    neighbours: Column,
    counts: Column,
    reasons: Column,
    line_size: int,
) -> list[Use]:
    """`own` and `neighbours` are rows of accesses, which `counts` and `reasons` are indexed by."""
    rows = evenly_thinned(distinct_values(np.append(own, neighbours)), _MAX_ACCESSES)
    numbers, firsts = _distinct_uses(recording, rows, reasons)
    weights = np.bincount(numbers, np.maximum(counts[rows], 1))
    rows = rows[firsts]
    chosen = _on_busiest_lines(recording.accesses.address[rows] // np.uint64(line_size), weights)
    rows, weights = rows[chosen], weights[chosen]
    columns = (rows, weights, reasons[rows], np.isin(rows, own))
    uses = [_describe(recording, *use) for use in zip(*(c.tolist() for c in columns), strict=True)]
    uses = _with_actors(_with_overlaps_joined(uses), line_size)
    return uses + _in_all_threads(uses) + _unseen_hits(uses, line_size)

"""The layouts that a contended object could have."""

import math
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from hwcount.analysis.classify import thresholds
from hwcount.analysis.replay.uses import Use, are_truly_shared, grouped, regular_threads, weight_of
from hwcount.analysis.results import Change
from hwcount.data.code import users_frame
from hwcount.data.recording import Recording
from hwcount.data.types import Layout, is_offset, is_subscript

# A type of a language's library, such as a lock, is one field. Its user cannot change it.
_LIBRARY_TYPE = re.compile(
    r"((const|volatile|struct|union) )*"
    r"(_|pthread_|sem_t|omp_|std::|core::|alloc::|sync[./]|runtime\.)"
)
_MAX_CUTS_TRIED = 12
_MAX_STRIDES_TRIED = 3
_MAX_MOVES = 4  # a collector may move an object, and so give one field several addresses


class Place(NamedTuple):
    """Where a use's first byte would be. Each area starts a line, and shares none with another."""

    area: Hashable
    offset: int


@dataclass(frozen=True)
class Target:
    """What a fix changes."""

    change: Change
    access: int  # a row of the recording, at the data that is to move
    # The step of that access whose layout is the element to pad, or the record to divide.
    depth: int | None = None
    members: tuple[str, ...] = ()  # those of the record that are each to start a line
    stride: int | None = None  # the present bytes of an element, or of a thread's slice
    is_interleaved: bool = False  # a thread's elements lie among those of the others
    others: tuple[int, ...] = ()  # an access to each of the busiest things to be kept apart


class Candidate(NamedTuple):
    target: Target
    places: list[Place]  # one for each use
    bytes_added: int


Score: TypeAlias = Callable[[list[Place]], float]  # the part of the transfers that a layout removes


def _busiest(uses: Sequence[Use]) -> Use:
    return max(uses, key=lambda use: use.weight)


def _padding(size: int, line_size: int) -> int:
    return -size % line_size


def _member_name(use: Use, depth: int) -> str:
    return use.steps[depth].text.lstrip("%.->")


class Layouts:
    """`present` gives the place of each use as the program ran."""

    def __init__(
        self, recording: Recording, uses: Sequence[Use], present: Sequence[Place], line_size: int
    ) -> None:
        self._recording = recording
        self._types = recording.catalogue.layouts
        self._uses = uses
        self._own = [use for use in uses if use.is_own]
        self._present = present
        self._line_size = line_size

    def _moving(self, place_of: Callable[[Use], Place | None]) -> list[Place]:
        """Returns the places if some of the object's uses move, and all else stays."""
        pairs = zip(self._uses, self._present, strict=True)
        return [(use.is_own and place_of(use)) or present for use, present in pairs]

    def _block_bytes(self, uses: Sequence[Use]) -> int:
        return sum(int(self._recording.blocks.size[block]) for block in {use.block for use in uses})

    def _is_in_area(self, use: Use) -> bool:
        return self._recording.object_of(use.access).is_unnamed_area

    def _offset_in_step(self, use: Use, depth: int) -> int:
        """Returns how far into what its step at `depth` names the use lies."""
        offset = use.position - use.instance
        for index, (outer, step) in enumerate(pairwise(use.steps[: depth + 1]), 1):
            if is_subscript(step):
                offset %= self._types[step.layout].size or 1
            elif not is_offset(step):
                offset -= self._member_offset(self._types[outer.layout], _member_name(use, index))
        return offset

    def _member_offset(self, record: Layout, name: str) -> int:
        """A member may be that of a base class or of an anonymous union."""
        for member in record.members:
            if member.name == name:
                return member.offset
        for member in record.members:
            inner = self._types[member.layout]
            if not member.name and self._has_member(inner, name):
                return member.offset + self._member_offset(inner, name)
        return 0

    def _has_member(self, record: Layout, name: str) -> bool:
        return any(
            member.name == name
            or (not member.name and self._has_member(self._types[member.layout], name))
            for member in record.members
        )

    def _users_depths(self, use: Use) -> range:
        """Returns the depths of its steps that lie in no type of a library."""
        for depth, step in enumerate(use.steps):
            layout = self._types[step.layout]
            if layout.language == "python":
                return range(1)
            if layout.members and _LIBRARY_TYPE.match(layout.name):
                holds_elements = depth + 1 < len(use.steps) and any(
                    map(is_subscript, use.steps[depth + 1 :])
                )
                if not holds_elements:
                    return range(depth + 1)
        return range(len(use.steps))

    def separate_objects(self) -> Iterator[Candidate]:
        def unit_of(use: Use) -> Hashable:
            return use.block, use.instance if self._is_in_area(use) and use.steps else None

        units = sorted(grouped(self._uses, unit_of), key=weight_of, reverse=True)
        if len(units) < 2:
            return
        # Each keeps its offset in a line, so that no conflict inside it ends by luck.
        places = [Place(unit_of(use), use.position) for use in self._uses]
        own = _busiest(self._own)
        others = tuple(
            _busiest(unit).access for unit in units[:4] if unit_of(unit[0]) != unit_of(own)
        )
        bytes_added = 0
        for unit in units:
            size = self._block_bytes(unit[:1])
            if self._is_in_area(unit[0]) and unit[0].steps:
                size = self._types[unit[0].steps[0].layout].size
            bytes_added += _padding(size, self._line_size)
        yield Candidate(Target("separate_objects", own.access, others=others), places, bytes_added)

    def _element_count(self, uses: Sequence[Use], depth: int) -> int:
        use = _busiest(uses)
        array, element = (self._types[step.layout] for step in use.steps[depth - 1 : depth + 1])
        arrays = len({(each.block, each.instance, each.steps[1:depth]) for each in uses})
        if array.element is not None and use.steps[depth - 1].layout != use.steps[depth].layout:
            return arrays * math.prod(dimension.length for dimension in array.dimensions)
        seen = len({(each.block, each.instance, each.steps[: depth + 1]) for each in uses})
        return seen if self._is_in_area(use) else self._block_bytes(uses) // max(element.size, 1)

    def _pad_typed_elements(self) -> Iterator[Candidate]:
        # Functions may reach one array by different paths, so its elements are known by their type.
        depths: dict[int, dict[int, int]] = {}  # by the element's layout, and then by access
        for use in self._own:
            for depth in self._users_depths(use):
                if is_subscript(use.steps[depth]):
                    depths.setdefault(use.steps[depth].layout, {})[use.access] = depth
        for layout, depth_of in depths.items():
            size = self._types[layout].size
            inside = [use for use in self._own if use.access in depth_of]
            busiest = _busiest(inside)
            depth = depth_of[busiest.access]

            def place_of(use: Use, depth_of: dict[int, int] = depth_of) -> Place | None:
                if use.access not in depth_of:
                    return None
                offset = self._offset_in_step(use, depth_of[use.access])
                return Place((use.memory, use.position - offset), offset)

            alike = [use for use in inside if depth_of[use.access] == depth]
            bytes_added = self._element_count(alike, depth) * _padding(size, self._line_size)
            target = Target("pad_elements", busiest.access, depth, stride=size)
            yield Candidate(target, self._moving(place_of), bytes_added)

    def _pad_inferred_elements(self, stride: int, inside: Sequence[Use]) -> Candidate | None:
        """`inside` are the uses of the instructions whose addresses lie `stride` bytes apart."""
        busiest = _busiest(inside)
        # A pointer to one element gives its type, but no subscript.
        is_whole_type = busiest.steps and self._types[busiest.steps[0].layout].size == stride
        if (busiest.steps and not is_whole_type) or stride < max(use.size for use in inside):
            return None
        positions = [use.position for use in inside if use.block == busiest.block]
        start = busiest.instance if is_whole_type else min(positions)
        first = (min(positions) - start) // stride
        last = (max(positions) - start) // stride

        def place_of(use: Use) -> Place | None:
            index, offset = divmod(use.position - start, stride)
            is_inside = use.block == busiest.block and first <= index <= last
            return Place((use.block, index), offset) if is_inside else None

        count = last - first + 1
        if is_whole_type and not self._is_in_area(busiest):
            count = self._block_bytes([busiest]) // stride
        target = Target("pad_elements", busiest.access, 0 if is_whole_type else None, stride=stride)
        return Candidate(target, self._moving(place_of), count * _padding(stride, self._line_size))

    def pad_elements(self) -> Iterator[Candidate]:
        yield from self._pad_typed_elements()
        # Without a subscript, the addresses that one instruction uses tell an element's size.
        by_stride: dict[int, list[Use]] = {}
        unindexed = [use for use in self._own if not any(map(is_subscript, use.steps))]
        for own in grouped(unindexed, lambda use: (use.block, use.code)):
            if stride := math.gcd(*(use.offset - own[0].offset for use in own)):
                by_stride.setdefault(stride, []).extend(own)
        # So does a pointer to a record, if each inlined copy of a method reaches another.
        records = [
            use for use in unindexed if use.steps and self._types[use.steps[0].layout].members
        ]
        for own in grouped(records, lambda use: (use.block, use.steps[0].layout)):
            record = self._types[own[0].steps[0].layout]
            if len({use.instance for use in own}) > 1 and not _LIBRARY_TYPE.match(record.name):
                by_stride.setdefault(record.size, own)
        for stride in sorted(by_stride, key=lambda size: -weight_of(by_stride[size]))[
            :_MAX_STRIDES_TRIED
        ]:
            if candidate := self._pad_inferred_elements(stride, by_stride[stride]):
                yield candidate

    def _differ_by_member(self) -> bool:
        """Returns whether the threads have different members, and not different elements."""

        def members(use: Use) -> Hashable:
            return tuple(step for step in use.steps[1:] if not is_subscript(step))

        by_member = grouped((use for use in self._own if use.steps), members)
        return len(by_member) > 1 and all(len(regular_threads(own)) == 1 for own in by_member)

    def pad_slices(self) -> Iterator[Candidate]:
        addresses = grouped(self._own, lambda use: use.address)
        owned = [own for own in addresses if len({use.actor for use in own}) == 1]
        if self._differ_by_member() or 2 * sum(map(weight_of, owned)) < weight_of(self._own):
            return
        sliced = [own for own in addresses if not (own[0].steps and are_truly_shared(own))] or owned
        owners = {own[0].address: _busiest(own).actor for own in sliced}
        in_order = sorted((own[0] for own in sliced), key=lambda use: use.address)
        starts = [in_order[0]]
        starts += [b for a, b in pairwise(in_order) if owners[a.address] != owners[b.address]]
        threads = len(regular_threads(self._own))
        lines = len({use.position // self._line_size for use in self._own})
        is_interleaved = len(starts) > len(set(owners.values()))
        if len(set(owners.values())) > len({use.thread for use in self._own}):
            is_interleaved = True  # the elements pass from thread to thread
            if lines < thresholds.MIN_CHUNKED_LINES:
                return
        blocks = len({use.block for use in self._own})
        if len(starts) < 2 or blocks > len(starts) / 2:
            return

        stride = None
        bytes_added = threads * self._line_size
        if not is_interleaved:
            stride = self._slice_bytes(starts)
            bytes_added = len(starts) * _padding(stride or 1, self._line_size)
        places = self._moving(lambda use: Place(("slice", owners.get(use.address)), use.position))
        target = Target("pad_slices", _busiest(self._own).access, None, (), stride, is_interleaved)
        yield Candidate(target, places, bytes_added)

    def _slice_bytes(self, starts: Sequence[Use]) -> int | None:
        """Returns None if the evidence shows only where the slices meet."""
        if not self._is_in_area(starts[0]) and starts[0].position - starts[0].instance > 0:
            first_line = starts[0].position // self._line_size
            if first_line > starts[0].instance // self._line_size:
                return None
        return min(b.position - a.position for a, b in pairwise(starts))

    def _records(self) -> dict[int, dict[int, int]]:
        """Returns the depth at which each access passes each of the user's records."""
        depths: dict[int, dict[int, int]] = {}
        for use in self._own:
            for depth in self._users_depths(use)[1:]:
                if not is_subscript(use.steps[depth]) and not is_offset(use.steps[depth]):
                    depths.setdefault(use.steps[depth - 1].layout, {})[use.access] = depth - 1
        return depths

    def _divide_record(
        self, layout: int, depth_of: dict[int, int], score: Score
    ) -> Candidate | None:
        """Starts a line at one member after another, for as long as that helps."""
        record = self._types[layout]
        inside = [use for use in self._own if use.access in depth_of]

        def name_of(use: Use) -> str:
            return _member_name(use, depth_of[use.access] + 1)

        def start_of(use: Use) -> int:
            return self._member_offset(record, name_of(use))

        def is_true(uses: Sequence[Use]) -> bool:
            return are_truly_shared(uses) and any(use.writes for use in uses)

        members = sorted(grouped(inside, start_of), key=lambda uses: start_of(uses[0]))
        # Members that are both truly shared go together, as a lock and its data do.
        seams = [b for a, b in pairwise(members) if not (is_true(a) and is_true(b))]
        seams = sorted(seams, key=weight_of, reverse=True)[:_MAX_CUTS_TRIED]
        names = {start_of(uses[0]): name_of(uses[0]) for uses in seams}
        offsets = {use.access: self._offset_in_step(use, depth_of[use.access]) for use in inside}

        def places_with(cuts: Sequence[int]) -> list[Place]:
            def place_of(use: Use) -> Place | None:
                if (offset := offsets.get(use.access)) is None:
                    return None
                cut = max((cut for cut in cuts if cut <= offset), default=0)
                return Place((use.memory, use.position - offset, cut), offset - cut)

            return self._moving(place_of)

        # Leaving cuts out finds those that help only together, as adding them would not.
        cuts = sorted(names)
        best = score(places_with(cuts))
        for cut in sorted(names, reverse=True):
            fewer = [other for other in cuts if other != cut]
            if (saves := score(places_with(fewer))) >= best - thresholds.NEGLIGIBLE_SAVING:
                cuts, best = fewer, max(best, saves)
        if not cuts:
            return None
        sizes = [end - start for start, end in pairwise([0, *cuts, record.size])]
        busiest = _busiest(inside)
        depth = depth_of[busiest.access]
        instances = len({(use.memory, use.position - offsets[use.access]) for use in inside})
        if depth and is_subscript(busiest.steps[depth]):
            instances = self._element_count([busiest], depth)
        bytes_added = instances * sum(_padding(size, self._line_size) for size in sizes)
        target = Target("separate_fields", busiest.access, depth, tuple(names[cut] for cut in cuts))
        return Candidate(target, places_with(cuts), bytes_added)

    def _group_by_users(self) -> Iterator[Candidate]:
        """Without types, bytes go together if the same threads use them in the same way."""
        kinds: dict[tuple[int, int], Hashable] = {}
        for own in grouped(self._own, lambda use: use.address):
            writers = frozenset(use.actor for use in own if use.writes)
            kinds[own[0].address] = "shared" if are_truly_shared(own) else writers
        if (count := len(set(kinds.values()))) > 1:
            places = self._moving(lambda use: Place(("kind", kinds[use.address]), use.position))
            target = Target("separate_fields", _busiest(self._own).access)
            yield Candidate(target, places, count * self._line_size)

    def separate_fields(self, score: Score) -> Iterator[Candidate]:
        for layout, depth_of in self._records().items():
            if candidate := self._divide_record(layout, depth_of, score):
                yield candidate

    def _is_streamed(self) -> bool:
        """Returns whether one thread fills an array that others read, as with a queue's slots.

        One transfer then serves all the elements of a line, which a replay's random order hides.
        """
        writes = [use for use in self._own if use.writes]
        writers = regular_threads(writes)
        reads = [use for use in self._own if use.thread not in writers]
        written, read = ({use.position for use in uses} for uses in (writes, reads))
        if len(writers) != 1 or len(written | read) < thresholds.MIN_STREAMED_ADDRESSES or not read:
            return False
        first = min(written)
        stride = math.gcd(*(position - first for position in written))
        return len(written) > 1 and any((position - first) % stride == 0 for position in read)

    def _are_fields_of_generated_code(self) -> bool:
        """Returns whether each thread writes a few addresses, from source code of its own.

        Generated code has no types, and the elements of an array would be written by one line.
        """
        code = self._recording.catalogue.code

        def source_of(use: Use) -> Hashable:
            frames = code[use.code].frames
            return frames[users_frame(frames)]

        writes = [use for use in self._own if use.writes]
        in_binary = (str(code[use.code].module).startswith("/") for use in writes)
        if any(in_binary) or not all(self._is_in_area(use) and not use.steps for use in writes):
            return False
        by_source = grouped(writes, source_of)
        return len(regular_threads(writes)) > 1 and all(
            len(regular_threads(own)) == 1 and len({use.address for use in own}) <= _MAX_MOVES
            for own in by_source
        )

    def candidates(self, score: Score) -> Iterator[Candidate]:
        """Yields them in the order in which they are preferred, if they add as many bytes."""
        if self._are_fields_of_generated_code():
            yield from self._group_by_users()
            return
        is_streamed = self._is_streamed()
        if not is_streamed:
            yield from self.pad_elements()
        yield from self.separate_objects()
        yield from self.separate_fields(score)
        if not is_streamed:
            yield from self.pad_slices()

    def last_resorts(self) -> Iterator[Candidate]:
        """Yields layouts that no declaration describes."""
        if not self._is_streamed():
            yield from self._group_by_users()

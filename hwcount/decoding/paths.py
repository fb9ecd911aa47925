"""The instructions that certainly ran just before a sampled address, and will run just after."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cached_property
from typing import NamedTuple

from hwcount.decoding.instruction import MAX_INSTRUCTION_BYTES, Architecture, Flow

MAX_PAST_INSTRUCTIONS = 24
MAX_FUTURE_INSTRUCTIONS = 16
_MAX_FORKED_INSTRUCTIONS = 32
_INDIRECT_JUMP = re.compile(r"\bjmp|^br")
_PADDING = re.compile(r"nop|xchg %ax,%ax")


class PathInstruction(NamedTuple):
    address: int
    code: bytes  # starts with the instruction, and may run on past it
    flow: Flow

    def text(self, architecture: Architecture) -> str:
        return architecture.disassemble(self.code, self.address)[1]


class CodePath(NamedTuple):
    """`past` and `future` are in the order of execution."""

    past: list[PathInstruction]
    future: list[PathInstruction]  # starts with the instruction at the sampled address
    # Where branches join at that address, the last instruction of the one that needs no jump.
    before_join: PathInstruction | None = None


class Fork(NamedTuple):
    """Every way to a join passes this branch. One of its outcomes always leads along `path`."""

    comparison: PathInstruction  # the instruction before the branch
    branch: PathInstruction
    is_taken: bool
    path: CodePath  # it comes to the join with no jump
    since_branch: list[PathInstruction]  # on any way to the join


def _follow(start: int, neighbour: Callable[[int], int | None], max_length: int) -> list[int]:
    """Returns `start` and its neighbours in turn, until there is none or one comes round again."""
    indices = [start]
    while len(indices) < max_length:
        index = neighbour(indices[-1])
        if index is None or index in indices:
            break
        indices.append(index)
    return indices


class Function:
    """This is code that starts on a known instruction boundary."""

    def __init__(self, architecture: Architecture, code: bytes, address: int) -> None:
        self._architecture = architecture
        self._code = code
        self.start = address
        self._scanned = architecture.scan(code, address)
        self._instructions: dict[int, PathInstruction] = {}  # paths overlap
        self._jumps_to: dict[int, list[int]] = defaultdict(list)
        for index, target in self._scanned.jumps.items():
            self._jumps_to[target].append(index)

    def _index_of(self, address: int) -> int | None:
        addresses = self._scanned.addresses
        index = bisect_left(addresses, address)
        return index if index < len(addresses) and addresses[index] == address else None

    def _only_predecessor(self, index: int) -> int | None:
        """Returns None where paths join, since a guess could be wrong."""
        flows = self._scanned.flows
        if index == 0 or flows[index - 1] is Flow.CALL:
            return None
        predecessors = self._jumps_to.get(self._scanned.addresses[index], [])
        if flows[index - 1] in (Flow.NEXT, Flow.BRANCH):
            predecessors = [*predecessors, index - 1]
        return predecessors[0] if len(predecessors) == 1 else None

    def _only_live_predecessor(self, index: int) -> int | None:
        """Padding that never runs is no other path."""
        if len(self._jumps_to.get(self._scanned.addresses[index], [])) != 1:
            return self._only_predecessor(index)
        predecessors = self._predecessors(index)
        return predecessors[0] if len(predecessors) == 1 and index > 0 else None

    def _only_successor(self, index: int) -> int | None:
        flow = self._scanned.flows[index]
        if flow is Flow.JUMP and index in self._scanned.jumps:
            return self._index_of(self._scanned.jumps[index])
        if flow is Flow.NEXT and index + 1 < len(self._scanned.flows):
            return index + 1
        return None

    def _instruction(self, index: int) -> PathInstruction:
        if index not in self._instructions:
            address = self._scanned.addresses[index]
            offset = address - self.start
            code = self._code[offset : offset + MAX_INSTRUCTION_BYTES]
            self._instructions[index] = PathInstruction(address, code, self._scanned.flows[index])
        return self._instructions[index]

    def _successors(self, index: int) -> list[int]:
        flow, jumps = self._scanned.flows[index], self._scanned.jumps
        found = [self._index_of(jumps[index])] if index in jumps else []
        if flow in (Flow.NEXT, Flow.BRANCH) and index + 1 < len(self._scanned.flows):
            found.append(index + 1)
        return [one for one in found if one is not None]

    def _predecessors(self, index: int) -> list[int]:
        """Leaves out the padding after a jump, which never runs."""
        found = self._jumps_to.get(self._scanned.addresses[index], [])
        if index == 0 or self._scanned.flows[index - 1] in (Flow.JUMP, Flow.STOP):
            return found
        return found if self._is_dead_padding(index - 1) else [*found, index - 1]

    def _is_dead_padding(self, last: int) -> bool:
        for index in range(last, 0, -1):
            one = self._instruction(index)
            if not _PADDING.match(one.text(self._architecture)) or one.address in self._jumps_to:
                return False
            if self._scanned.flows[index - 1] in (Flow.JUMP, Flow.STOP):
                return True
        return False

    def _all_between(self, branch: int, join: int) -> list[int] | None:
        """Returns None if there is a call between them, or a way to the join past the branch."""
        between = [join]
        for index in between:  # which grows
            predecessors = self._predecessors(index)
            if index == 0 or not predecessors or join in predecessors:
                return None
            between += [one for one in predecessors if one != branch and one not in between]
            if self._scanned.flows[index] is Flow.CALL and index != join:
                return None
            if len(between) > _MAX_FORKED_INSTRUCTIONS:
                return None
        return between[1:]

    @cached_property
    def _has_indirect_jump(self) -> bool:
        flows = self._scanned.flows
        stops = (self._instruction(index) for index, flow in enumerate(flows) if flow is Flow.STOP)
        return any(_INDIRECT_JUMP.search(one.text(self._architecture)) for one in stops)

    def outward_targets(self) -> set[int]:
        """Returns the addresses in other code that this jumps to."""
        own = range(self.start, self.start + len(self._code))
        return {target for target in self._jumps_to if target not in own}

    def fork_before(self, address: int, entries: Collection[int]) -> Fork | None:
        """Returns the branch that decides whether a join is reached from the line above it.

        Other code jumps to `entries`. A jump table could lead anywhere, so it rules out any fork.
        """
        join, path = self._index_of(address), self.path(address)
        if join is None or not path or not path.before_join or self._has_indirect_jump:
            return None
        arm = [join - 1]
        while self._scanned.flows[arm[0]] is not Flow.BRANCH:
            predecessors = self._predecessors(arm[0])
            if len(predecessors) != 1 or len(arm) == MAX_PAST_INSTRUCTIONS:
                return None
            arm.insert(0, predecessors[0])
        branch = arm[0]
        between = self._all_between(branch, join)
        if between is None or self._predecessors(branch) != [branch - 1]:
            return None
        if any(self._scanned.addresses[index] in entries for index in (branch, *between, join)):
            return None
        earlier = _follow(branch, self._only_live_predecessor, MAX_PAST_INSTRUCTIONS)[1:]
        past = [*reversed(earlier), *arm][-MAX_PAST_INSTRUCTIONS:]
        return Fork(
            comparison=self._instruction(branch - 1),
            branch=self._instruction(branch),
            is_taken=arm[1] != branch + 1,
            path=CodePath([self._instruction(index) for index in past], path.future),
            since_branch=[self._instruction(index) for index in between],
        )

    def shortest_loop(self, address: int, max_length: int) -> list[PathInstruction]:
        """Returns the instructions that lead from an address back to it with no call, if any do."""
        start = self._index_of(address)
        if start is None:
            return []
        paths, seen = [[start]], {start}
        for path in paths:  # which grows, so the search is breadth-first
            for index in self._successors(path[-1]):
                if index == start:
                    return [self._instruction(one) for one in path]
                if index not in seen and len(path) < max_length:
                    seen.add(index)
                    paths.append([*path, index])
        return []

    def path(self, address: int) -> CodePath | None:
        """Returns the path through an address, or None if no instruction starts there."""
        here = self._index_of(address)
        if here is None:
            return None
        backwards: list[int] = []
        # A sample at the head of a padded loop stays there, which shows that its pause has run.
        if self._only_predecessor(here) is not None:
            backwards = _follow(here, self._only_live_predecessor, 1 + MAX_PAST_INSTRUCTIONS)[1:]
        forwards = _follow(here, self._only_successor, MAX_FUTURE_INSTRUCTIONS)
        is_join = not backwards and here > 0 and self._scanned.flows[here - 1] is Flow.NEXT
        return CodePath(
            past=[self._instruction(index) for index in reversed(backwards)],
            future=[self._instruction(index) for index in forwards],
            before_join=self._instruction(here - 1) if is_join else None,
        )


def path_in_fragment(
    architecture: Architecture, code: bytes, start: int, ip: int
) -> CodePath | None:
    """Returns the path through `ip` in code with no known boundary, such as a JIT's.

    A decode begun in mid-instruction soon falls into step with the true one. So this takes the
    first beginning that arrives exactly at `ip`, and drops the first few instructions.
    """
    skips = [*range(min(MAX_INSTRUCTION_BYTES, ip - start)), ip - start]
    for skip in skips:
        if path := Function(architecture, code[skip:], start + skip).path(ip):
            trusted_from = start + skip + 2 * MAX_INSTRUCTION_BYTES
            past = [instruction for instruction in path.past if instruction.address >= trusted_from]
            return CodePath(past, path.future)
    return None

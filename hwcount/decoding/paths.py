"""The instructions that certainly ran just before a sampled address, and will run just after."""

from bisect import bisect_left
from collections import defaultdict
from typing import NamedTuple

from hwcount.decoding.instruction import Architecture, Flow

LOOK_BACK = 24
LOOK_AHEAD = 16
MAX_INSTRUCTION = 15


class Step(NamedTuple):
    address: int
    code: bytes
    flow: Flow


class Path(NamedTuple):
    past: list[Step]
    future: list[Step]  # starts with the instruction at the sampled address


class Function:
    """Code that starts on a known instruction boundary."""

    def __init__(self, architecture: Architecture, code: bytes, address: int) -> None:
        self._code, self._start = code, address
        self._listing = architecture.scan(code, address)
        self._jumps_to: dict[int, list[int]] = defaultdict(list)
        for index, target in self._listing.jumps.items():
            self._jumps_to[target].append(index)

    def index_of(self, address: int) -> int | None:
        addresses = self._listing.addresses
        index = bisect_left(addresses, address)
        return index if index < len(addresses) and addresses[index] == address else None

    def _before(self, index: int) -> int | None:
        """The only instruction that can precede this one. At a join, a guess could be wrong."""
        sources = self._jumps_to.get(self._listing.addresses[index], [])
        if index == 0 or self._listing.flows[index - 1] is Flow.CALL:
            return None
        if self._listing.flows[index - 1] in (Flow.NEXT, Flow.BRANCH):
            sources = [*sources, index - 1]
        return sources[0] if len(sources) == 1 else None

    def _after(self, index: int) -> int | None:
        flow = self._listing.flows[index]
        if flow is Flow.JUMP and index in self._listing.jumps:
            return self.index_of(self._listing.jumps[index])
        return index + 1 if flow is Flow.NEXT and index + 1 < len(self._listing.flows) else None

    def _step(self, index: int) -> Step:
        address = self._listing.addresses[index]
        offset = address - self._start
        code = self._code[offset : offset + MAX_INSTRUCTION]
        return Step(address, code, self._listing.flows[index])

    def path(self, address: int) -> Path | None:
        here = self.index_of(address)
        if here is None:
            return None
        past, future = [here], [here]
        while len(past) <= LOOK_BACK and (index := self._before(past[-1])) not in (None, *past):
            assert index is not None
            past.append(index)
        while len(future) < LOOK_AHEAD and (index := self._after(future[-1])) not in (
            None,
            *future,
        ):
            assert index is not None
            future.append(index)
        return Path([self._step(i) for i in past[:0:-1]], [self._step(i) for i in future])


def path_in_fragment(architecture: Architecture, code: bytes, start: int, ip: int) -> Path | None:
    """For code with no known boundary, such as a JIT's.

    A decode begun in mid-instruction soon falls into step with the true one, so take the first
    beginning that arrives exactly at `ip`.
    """
    skips = range(min(MAX_INSTRUCTION, ip - start))
    for skip in (*skips, ip - start):
        if path := Function(architecture, code[skip:], start + skip).path(ip):
            in_step = start + skip + 2 * MAX_INSTRUCTION
            return Path([step for step in path.past if step.address >= in_step], path.future)
    return None

"""Where in the source the misses of single-threaded processes are."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from hwcount.analysis.results import PRIVATE_MISSES, Instruction, Location

_Key: TypeAlias = tuple[str, str | None, int | None, str | None]  # function, file, line and module


@dataclass(frozen=True)
class MissPlace:
    """A source line, or all of a function's code that has no line."""

    location: Location
    module: str | None  # only where there is no line
    misses: int
    by_class: dict[str, int]  # only the classes that were modelled
    accesses: int


def _total(instructions: list[Instruction]) -> MissPlace:
    first = instructions[0]
    by_class = {}
    for name in PRIVATE_MISSES:
        counts = [getattr(one, name) for one in instructions]
        if None not in counts:
            by_class[name] = sum(counts)
    return MissPlace(
        location=Location(first.function, first.file, first.line),
        module=None if first.line else first.module,
        misses=sum(map(misses_of, instructions)),
        by_class=by_class,
        accesses=sum(one.accesses or 0 for one in instructions),
    )


def misses_of(instruction: Instruction) -> int:
    """Returns its cold, capacity and conflict misses together, as far as they are known."""
    return (instruction.cold or 0) + (instruction.capacity or 0) + (instruction.conflict or 0)


def places_by_misses(
    instructions: Iterable[Instruction], limit: int
) -> tuple[list[MissPlace], int]:
    """Returns the `limit` places with the most misses, and how many places have any."""
    members: dict[_Key, list[Instruction]] = defaultdict(list)
    misses: dict[_Key, int] = defaultdict(int)
    for one in instructions:
        place = (one.function, one.file, one.line, None if one.line else one.module)
        members[place].append(one)
        misses[place] += misses_of(one)
    missed = sorted((place for place in misses if misses[place]), key=lambda place: -misses[place])
    return [_total(members[place]) for place in missed[:limit]], len(missed)

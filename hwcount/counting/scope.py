"""Which threads, and which of the CPU's modes, some counts cover."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from hwcount.counting.backends.base import Mode
from hwcount.counting.plan import Plan

Extent: TypeAlias = Literal[
    "thread", "regions", "process", "process_and_children", "process_and_new_children", "mixed"
]

_MODE_WORDS: dict[Mode, str] = {
    "user": "user mode only",
    "kernel": "kernel mode only",
    "user_and_kernel": "user and kernel mode",
}
_EXTENT_WORDS: dict[Extent, str] = {
    "thread": "this thread only",
    "regions": "each thread while it is in the region",
    "process": "all threads of the process, without child processes",
    "process_and_children": "all threads of the process, with child processes",
    "process_and_new_children": "all threads of the process, with child processes born meanwhile",
    "mixed": "not the same for every rank",
}


@dataclass(frozen=True)
class Scope:
    extent: Extent
    modes: dict[str, Mode]  # of each event that could be counted


def scope_of(plan: Plan, extent: Extent) -> Scope:
    """A formula is given the mode of its first term."""
    modes: dict[str, Mode] = {}
    for planned in plan.planned_events:
        if counters := planned.counters():
            modes[planned.event.name] = counters[0].mode
    return Scope(extent, modes)


def describe_scope(scope: Scope | None) -> str:
    """Returns the scope in words, with the narrowest mode as the rule and the exceptions named."""
    if scope is None:
        return "not recorded"
    clauses: list[str] = []
    for mode, words in _MODE_WORDS.items():
        names = [name for name, own_mode in scope.modes.items() if own_mode == mode]
        if names:
            clauses.append(f"{words} for {', '.join(names)}" if clauses else words)
    extent = _EXTENT_WORDS[scope.extent]
    return f"{extent}; {', but '.join(clauses)}" if clauses else extent

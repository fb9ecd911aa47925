"""Which threads, and which of the CPU's modes, some counts cover."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from hwcount.counting.plan import Plan
from hwcount.events.codes import GENERIC
from hwcount.events.names import SOFTWARE, Event
from hwcount.kernel.perf.attr import Flag

Mode: TypeAlias = Literal["user", "kernel", "user_and_kernel"]
Extent: TypeAlias = Literal[
    "thread", "regions", "process", "process_and_children", "process_and_new_children", "mixed"
]

# The kernel runs these in both modes, whichever is asked for.
_CLOCKS = (GENERIC["cpu-clock"].config, GENERIC["task-clock"].config)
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


def _mode(event: Event) -> Mode:
    _, native = event.parts[0][0]
    if native.pmu == SOFTWARE and native.attr.config in _CLOCKS:
        return "user_and_kernel"
    if native.attr.flags & Flag.EXCLUDE_KERNEL:
        return "user"
    if native.attr.flags & Flag.EXCLUDE_USER:
        return "kernel"
    return "user_and_kernel"


def scope_of(plan: Plan, extent: Extent) -> Scope:
    return Scope(extent, {event.name: _mode(event) for event in plan.events if not event.absent})


def described(scope: Scope | None) -> str:
    """The narrowest mode is given as the rule, and the events that differ are named."""
    if scope is None:
        return "not recorded"
    parts: list[str] = []
    for mode, words in _MODE_WORDS.items():
        if names := [name for name, own in scope.modes.items() if own == mode]:
            parts.append(f"{words} for {', '.join(names)}" if parts else words)
    extent = _EXTENT_WORDS[scope.extent]
    return f"{extent}; {', but '.join(parts)}" if parts else extent

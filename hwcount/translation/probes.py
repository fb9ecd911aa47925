"""Where in a block the checks go.

A check changes the flags, and keeping them costs as much as the check. So checks are gathered into
probes, which stand where the flags are dead if they can. An access may be checked early, as long as
the registers of its address do not change on the way. Accesses always keep their order.
"""

from dataclasses import dataclass

from hwcount.kernel.shared.translated_code import StopKind
from hwcount.translation.accesses import Access, signed
from hwcount.translation.blocks import Block
from hwcount.translation.encoding import RSP

GATHER = StopKind.GATHER  # a global is several times quicker to read


@dataclass(slots=True)
class Probe:
    keeps_flags: bool
    # Each has its instruction's offset in the window, and the displacement for this probe.
    checks: list[tuple[Access, int, int]]


def _live_flags(block: Block) -> list[int]:
    """Returns the flags that are live before each instruction."""
    live = block.live_after
    before = []
    for instruction in reversed(block.instructions):
        live = instruction.flags_read | live & instruction.flags_kept
        before.append(live)
    before.reverse()
    return before


def _place_without_flags(block: Block, live: list[int], after: int, at: int, needs: int) -> int:
    """Returns the latest place past `after` for a check of the instruction `at` that finds the
    flags dead, or else `at`."""
    place = at
    while live[place]:
        place -= 1
        if place <= after or block.instructions[place].writes & needs:
            return at
    return place


def place_probes(block: Block, is_watched: bool) -> tuple[dict[int, Probe], int]:
    """Returns the block's probes, by the index of the instruction that each stands before. It also
    returns the number of accesses that happen once in each run of the block."""
    instructions = block.instructions
    probe = Probe(bool(block.live_before), [])
    probes = {0: probe}
    if not is_watched:
        return probes, 0
    live: list[int] = []
    site_count = 0
    place = written = stack_change = 0  # of the latest probe, and since it
    offset = block.start
    for at, instruction in enumerate(instructions):
        for access in instruction.accesses:
            if written & access.needs:
                live = live or _live_flags(block)
                place = _place_without_flags(block, live, place, at, access.needs)
                probe = probes[place] = Probe(bool(live[place]), [])
                written = stack_change = 0
                for between in instructions[place:at]:
                    written |= between.writes
                    stack_change += between.stack_change
            displacement = access.displacement
            if access.base == RSP:
                displacement += stack_change
            elif access.is_relative:
                displacement = signed(block.fixed_addresses[offset])
            probe.checks.append((access, offset, displacement))
            if access.kind is not GATHER:
                site_count += 1
        written |= instruction.writes
        stack_change += instruction.stack_change
        offset += instruction.size
    return probes, site_count

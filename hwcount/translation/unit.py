"""Writing the translation of a request. Places in the program's code are offsets in the window."""

from typing import NamedTuple

from hwcount.kernel.shared.translated_code import (
    CELL_BYTES,
    CELL_DISPLACEMENT,
    CELL_ENTRY,
    CELL_STOP,
    FLAGS_IN_PROBE,
    LAST_OF_BLOCK,
    NO_REGISTER,
    PERMIT_BYTES,
    SITE_POINTER_BYTES,
    TALLY_BYTES,
    Reply,
    Request,
    StopKind,
    pack_operand,
    pack_position,
    pack_stop,
)
from hwcount.translation import encoding
from hwcount.translation.accesses import Access
from hwcount.translation.blocks import Block, find_blocks
from hwcount.translation.checks import check_fixed_address, checks_for, joint_checks
from hwcount.translation.encoding import ADDRESS_MASK, int32, uint64
from hwcount.translation.instructions import Flow, Instruction
from hwcount.translation.probes import GATHER, Probe, place_probes

_JUMP = pack_operand(StopKind.JUMP)
_COUNTDOWN = pack_operand(StopKind.COUNTDOWN)
_CHANGED_CODE = pack_operand(StopKind.CHANGED_CODE)
_UNTRANSLATABLE = pack_operand(StopKind.UNTRANSLATABLE)
_DISTANCE_BYTES = 4
# A global is several times quicker to read than a member of an enumeration.
_BRANCH, _CALL = Flow.BRANCH, Flow.CALL


def _may_close_a_loop(block: Block) -> bool:
    """Returns whether the block needs a countdown even if it has no access to count."""
    if block.taken is not None:
        return block.taken < block.end
    return block.instructions[-1].flow in (Flow.INDIRECT_JUMP, Flow.INDIRECT_CALL)


class _Detour(NamedTuple):
    """The separate checks of a probe whose joint checks may fail. They go at the unit's end."""

    probe: Probe
    at: int
    traits: int
    first_site: int
    sites_end: int
    jump_ends: list[int]  # of the joint checks, the last of which is where the code goes on


class _UnitWriter:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._address = request.address
        self._blocks = find_blocks(request)
        self._code = bytearray()
        self._stops: list[bytes] = []
        self._next_cell = -CELL_BYTES  # its offset from the code
        self._positions: list[bytes] = []
        self._next_tally = request.first_tally
        self._next_site = 0  # of the block's accesses that happen once in each run
        self._sites_end = 0
        self._translated_at: dict[int, int] = {}
        self._inner_jumps: list[tuple[int, int]] = []  # where each ends, and its target
        self._exits: dict[int, int] = {}  # the cell for each target in another unit
        self._detours: list[_Detour] = []

    def _refer(self, code: bytes, place: int) -> None:
        """Writes code that ends in the distance to a place in the unit."""
        unit = self._code
        unit += code
        unit += int32(place - len(unit) - _DISTANCE_BYTES)

    def _aim(self, end: int, place: int) -> None:
        """Makes the jump that ends at `end` lead to a place in the unit."""
        self._code[end - _DISTANCE_BYTES : end] = int32(place - end)

    def _add_stop(
        self, at: int, operand: bytes, displacement: int = 0, tally: int = 0, traits: int = 0
    ) -> None:
        """Adds a stop from which the code goes on at its present end."""
        resume = len(self._code) - self._next_cell - CELL_STOP
        ip = self._address + at & ADDRESS_MASK
        self._stops.append(pack_stop(ip, displacement, resume, tally, 0, traits, operand))
        self._next_cell -= CELL_BYTES

    def _stop_here(self, at: int, operand: bytes, displacement: int = 0, tally: int = 0) -> None:
        self._refer(encoding.JMP, self._next_cell + CELL_ENTRY)
        self._add_stop(at, operand, displacement, tally)

    def _exit_to(self, target: int) -> int:
        """Returns the cell through which the unit leaves for this target."""
        if target not in self._exits:
            self._exits[target] = self._next_cell
            self._add_stop(target, _JUMP)
        return self._exits[target]

    def _branch(self, opcode: bytes, target: int) -> None:
        if target in self._blocks:
            self._refer(opcode, 0)
            self._inner_jumps.append((len(self._code), target))
        elif opcode == encoding.JMP:
            self._refer(encoding.JUMP_THROUGH, self._exit_to(target) + CELL_DISPLACEMENT)
        else:
            self._refer(opcode, self._exit_to(target))

    def _own_site(self) -> int:
        """Returns a site for accesses that the runtime counts, since their number varies."""
        self._next_tally += SITE_POINTER_BYTES
        return self._next_tally - SITE_POINTER_BYTES

    def _write_flags_guard(self, at: int) -> None:
        """Writes what leaves before a popf that would make the translation's own code trap."""
        test = encoding.TEST_TRAPPING_FLAGS + encoding.JUMP_IF_NOT_EQUAL
        self._refer(test, self._next_cell + CELL_ENTRY)
        self._add_stop(at, _UNTRANSLATABLE)

    def _write_comparison(self, block: Block) -> None:
        """Writes what stops the block if the program has changed its code."""
        cell = self._next_cell
        self._add_stop(block.start, _CHANGED_CODE, traits=FLAGS_IN_PROBE)
        self._code += encoding.SAVE_FLAGS + encoding.R11_IS + uint64(self._address + block.start)
        for comparison in encoding.compare_code(self._request.code[block.start : block.end]):
            self._refer(comparison + encoding.JUMP_IF_NOT_EQUAL, cell + CELL_ENTRY)
        self._code += encoding.RESTORE_FLAGS

    def _write_countdown(self, block: Block, site_count: int, traits: int) -> None:
        tally = self._next_tally
        self._next_site = tally + TALLY_BYTES
        self._next_tally = self._sites_end = self._next_site + site_count * SITE_POINTER_BYTES
        code = encoding.count_down(tally) + encoding.JUMP_IF_SIGN
        self._refer(code, self._next_cell + CELL_ENTRY)
        self._add_stop(block.start, _COUNTDOWN, site_count, tally, traits)

    def _write_check(self, access: Access, displacement: int, cell: int) -> None:
        if access.is_relative and displacement % PERMIT_BYTES + access.size <= PERMIT_BYTES:
            first, second = check_fixed_address(displacement, access.size, access.is_write)
            self._refer(first, cell + CELL_DISPLACEMENT)
            self._refer(second, cell + CELL_ENTRY)
            return
        for check in checks_for(
            access.base,
            access.index,
            access.scale,
            displacement,
            access.addressing,
            access.size,
            access.is_write,
            access.is_aligned,
        ):
            self._refer(check, cell + CELL_ENTRY)

    def _write_checks(self, probe: Probe, probe_at: int, traits: int) -> None:
        for access, at, displacement in probe.checks:
            ip = self._address + at
            self._code += access.setup
            if access.kind is GATHER:
                self._stop_here(at, access.operand, displacement, self._own_site())
                continue
            cell = self._next_cell
            self._write_check(access, displacement, cell)
            site = self._next_site
            self._next_site += SITE_POINTER_BYTES
            if self._next_site == self._sites_end:
                traits |= LAST_OF_BLOCK
            resume = len(self._code) - cell - CELL_STOP
            self._stops.append(
                pack_stop(ip, displacement, resume, site, at - probe_at, traits, access.operand)
            )
            self._next_cell -= CELL_BYTES

    def _write_joint_checks(self, checks: list[bytes], probe: Probe, at: int, traits: int) -> None:
        jump_ends = []
        for check in checks:
            self._refer(check, 0)
            jump_ends.append(len(self._code))
        self._detours.append(
            _Detour(probe, at, traits, self._next_site, self._sites_end, jump_ends)
        )
        self._next_site += len(probe.checks) * SITE_POINTER_BYTES

    def _write_detour(self, detour: _Detour) -> None:
        for end in detour.jump_ends:
            self._aim(end, len(self._code))
        self._next_site, self._sites_end = detour.first_site, detour.sites_end
        self._write_checks(detour.probe, detour.at, detour.traits)
        self._refer(encoding.JMP, detour.jump_ends[-1])

    def _write_probe(self, probe: Probe, at: int, block: Block, site_count: int | None) -> None:
        """`site_count` is None unless the probe is to have the block's countdown."""
        traits = FLAGS_IN_PROBE if probe.keeps_flags else 0
        if probe.keeps_flags:
            self._code += encoding.SAVE_FLAGS
        if site_count is not None:
            self._write_countdown(block, site_count, traits)
        if probe.checks and (checks := joint_checks(probe.checks)):
            self._write_joint_checks(checks, probe, at, traits)
        elif probe.checks:
            self._write_checks(probe, at, traits)
        if probe.keeps_flags:
            self._code += encoding.RESTORE_FLAGS

    def _write_push(self, block: Block) -> None:
        """Writes the push of a call. The stack gets the address in the program's own code."""
        self._code += encoding.R11_IS + uint64(self._address + block.end) + encoding.PUSH_R11
        if self._request.is_program:
            self._code += encoding.NOTE_CALLER

    def _write_ending(self, block: Block, last: Instruction, following: int | None) -> None:
        """Writes the way out of a block. `following` is the start of the one that comes next."""
        flow, at = last.flow, block.end - last.size
        onward: int | None = None
        if flow is _BRANCH and block.taken is not None:
            self._branch(last.code, block.taken)
            onward = block.end
        elif flow is _CALL:
            self._write_push(block)
            onward = block.taken
        elif not flow:
            onward = block.end
        elif flow is Flow.JUMP:
            onward = block.taken
        elif flow is Flow.INDIRECT_JUMP:
            self._code += encoding.SET_TARGET + encoding.GO_TO_TARGET
        elif flow is Flow.INDIRECT_CALL:
            self._code += encoding.SET_TARGET
            self._write_push(block)
            self._code += encoding.GO_TO_TARGET
        elif flow is Flow.SYSCALL:
            self._stop_here(at, pack_operand(StopKind.SYSCALL, size=last.size))
        elif flow is Flow.UNTRANSLATABLE:
            self._stop_here(at, _UNTRANSLATABLE)
        else:
            # A breakpoint shows the address after it, which must not be taken for another block's.
            self._positions.append(pack_position(len(self._code), block.end, NO_REGISTER))
            self._branch(encoding.JMP, block.end)
        if onward is not None and onward != following:
            self._branch(encoding.JMP, onward)

    def _write_block(self, block: Block, following: int | None) -> None:
        code, positions, is_watched = self._code, self._positions, self._request.is_watched
        self._translated_at[block.start] = len(code)
        if self._request.may_change:
            self._positions.append(pack_position(len(code), block.start, NO_REGISTER))
            self._write_comparison(block)
        probes, site_count = place_probes(block, is_watched)
        first = probes.pop(0)
        if site_count or first.checks or _may_close_a_loop(block):
            self._write_probe(first, block.start, block, site_count)

        at = block.start
        for index, instruction in enumerate(block.instructions):
            if index in probes:
                self._write_probe(probes[index], at, block, None)
            positions.append(pack_position(len(code), at, instruction.borrowed))
            if instruction.pops_flags:
                self._write_flags_guard(at)
            if instruction.load_target:
                code += instruction.load_target
                code += uint64(block.fixed_addresses[at])
            if instruction.flow is not _BRANCH:
                code += instruction.code
            if instruction.strings and is_watched:
                for string in instruction.strings:
                    self._stop_here(at, string.operand, tally=self._own_site())
            at += instruction.size
        self._write_ending(block, block.instructions[-1], following)

    def write(self) -> Reply:
        starts = list(self._blocks)
        for start, following in zip(starts, [*starts[1:], None], strict=True):
            self._write_block(self._blocks[start], following)
        for end, target in self._inner_jumps:
            self._aim(end, self._translated_at[target])
        for detour in self._detours:
            self._write_detour(detour)
        return Reply(
            start=starts[0],
            end=max(block.end for block in self._blocks.values()),
            tally_end=self._next_tally,
            stops=self._stops,
            blocks=[
                pack_position(offset, start, NO_REGISTER)
                for start, offset in self._translated_at.items()
            ],
            positions=self._positions,
            code=self._code,
        )


def translate(request: Request) -> Reply:
    return _UnitWriter(request).write()

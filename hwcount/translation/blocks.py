"""Finding the blocks of a request, and where in them the status flags are live."""

from dataclasses import dataclass

import iced_x86 as iced

from hwcount.kernel.shared.translated_code import MAX_UNIT_INSTRUCTIONS, Request
from hwcount.translation.instructions import STATUS_FLAGS, Flow, Instruction, describe

# Much of a function never runs, but each further request costs as much as a dozen instructions.
_WANTED_INSTRUCTIONS = 100
_MAX_BLOCK_INSTRUCTIONS = MAX_UNIT_INSTRUCTIONS - _WANTED_INSTRUCTIONS
_MAX_REMEMBERED = 300_000
_BRANCH, _CALL = Flow.BRANCH, Flow.CALL  # a global is several times quicker to read
_DIRECT = (Flow.BRANCH, Flow.JUMP, Flow.CALL)
_GO_ON_AFTER = (Flow.NEXT, Flow.BRANCH, Flow.CALL, Flow.INDIRECT_CALL, Flow.SYSCALL)

# Most instructions come up again and again, within a program and in the next.
_descriptions: dict[bytes, Instruction] = {}
# Those with a distance in them seldom do, but their description does not depend on it.
_without_distances: dict[tuple[bytes, int], Instruction] = {}


@dataclass(slots=True)
class Block:
    """Instructions that run one after another. Blocks may overlap. Places are window offsets."""

    start: int
    end: int
    instructions: list[Instruction]
    # The address of each operand that is relative to %rip, by its instruction's place.
    fixed_addresses: dict[int, int]
    taken: int | None = None  # where its direct branch, jump or call leads
    flags_read: int = 0  # before it overwrites them
    flags_kept: int = STATUS_FLAGS
    successors: tuple[int, ...] = ()  # the blocks that can run next, if they are known
    live_before: int = STATUS_FLAGS
    live_after: int = STATUS_FLAGS


def _describe_anew(decoder: iced.Decoder, decoded: iced.Instruction, raw: bytes) -> Instruction:
    if decoded.op0_kind == iced.OpKind.NEAR_BRANCH64:
        offsets = decoder.get_constant_offsets(decoded)
        key = (raw[: offsets.immediate_offset], len(raw))
    elif decoded.is_ip_rel_memory_operand:
        at = decoder.get_constant_offsets(decoded).displacement_offset
        key = (raw[:at] + raw[at + 4 :], len(raw))
    else:
        return describe(decoded, raw)
    if key not in _without_distances:
        _without_distances[key] = describe(decoded, raw)
    return _without_distances[key]


def _read_block(decoder: iced.Decoder, request: Request, start: int, starts: set[int]) -> Block:
    """Returns the block at `start`. It is empty if the window cuts its first instruction short."""
    code = request.code
    decoder.position = at = start
    decoder.ip = request.address + start
    instructions, fixed_addresses = [], {}
    flags_read, flags_kept = 0, STATUS_FLAGS
    taken = None
    for decoded in decoder:
        raw = code[at : at + len(decoded)]
        instruction = _descriptions.get(raw)
        if instruction is None:
            if decoder.last_error == iced.DecoderError.NO_MORE_BYTES:
                break
            instruction = _descriptions[raw] = _describe_anew(decoder, decoded, raw)
        instructions.append(instruction)
        flags_read |= instruction.flags_read & flags_kept
        flags_kept &= instruction.flags_kept
        if instruction.load_target:
            fixed_addresses[at] = decoded.ip_rel_memory_address
        at += instruction.size
        if instruction.flow:
            if instruction.flow in _DIRECT:
                taken = decoded.near_branch_target - request.address
            break
        if at in starts or len(instructions) == _MAX_BLOCK_INSTRUCTIONS:
            break
    return Block(start, at, instructions, fixed_addresses, taken, flags_read, flags_kept)


def _follow_flags(blocks: dict[int, Block], may_change: bool) -> None:
    """Works out which flags are live round each block. In any code that is not here, all are."""
    # Each pass starts from an answer that is safe, and the second settles nearly all loops.
    for block in [*reversed(blocks.values())] * 2:
        live = STATUS_FLAGS
        if block.successors and not may_change:
            live = 0
            for start in block.successors:
                live |= blocks[start].live_before if start in blocks else STATUS_FLAGS
        block.live_after = live
        block.live_before = block.flags_read | live & block.flags_kept


def find_blocks(request: Request) -> dict[int, Block]:
    """Returns the entry's block and some that it leads to, by their starts and in that order."""
    if len(_descriptions) > _MAX_REMEMBERED:
        _descriptions.clear()
        _without_distances.clear()
    code = request.code
    decoder = iced.Decoder(64, code)
    starts = set(request.known_blocks)
    blocks = {}
    waiting = [request.entry]
    count = 0
    while waiting and count < _WANTED_INSTRUCTIONS:
        start = waiting.pop()
        if start in starts or not 0 <= start < len(code):
            continue
        starts.add(start)
        block = _read_block(decoder, request, start, starts)
        if not block.instructions:
            continue
        blocks[start] = block
        count += len(block.instructions)
        flow = block.instructions[-1].flow
        if block.taken is not None:
            block.successors = (block.taken, block.end) if flow is _BRANCH else (block.taken,)
            if flow is not _CALL:
                waiting.append(block.taken)
        elif not flow:
            block.successors = (block.end,)
        if flow in _GO_ON_AFTER:
            waiting.append(block.end)
    if not blocks:  # its mapping ends in the middle of an instruction
        whole = Instruction(len(code) - request.entry, Flow.UNTRANSLATABLE)
        blocks[request.entry] = Block(request.entry, len(code), [whole], {})
    blocks = dict(sorted(blocks.items()))
    _follow_flags(blocks, request.may_change)
    return blocks

"""Finding the blocks of a request, and where in them the status flags are live."""

from dataclasses import dataclass

import iced_x86 as iced

from hwcount.kernel.shared.translated_code import MAX_UNIT_INSTRUCTIONS, Request
from hwcount.translation.instructions import STATUS_FLAGS, Flow, Instruction, describe

# Much of a function never runs, but each further request costs as much as a dozen instructions.
_WANTED_INSTRUCTIONS = 100
_MAX_BLOCK_INSTRUCTIONS = MAX_UNIT_INSTRUCTIONS - _WANTED_INSTRUCTIONS
_MAX_REMEMBERED = 300_000
_GO_ON_AFTER = (Flow.NEXT, Flow.BRANCH, Flow.CALL, Flow.INDIRECT_CALL, Flow.SYSCALL)

# Most instructions come up again and again, within a program and in the next.
_descriptions: dict[bytes, Instruction] = {}


@dataclass(slots=True)
class Block:
    """Instructions that run one after another. Blocks may overlap. Places are window offsets."""

    start: int
    end: int
    instructions: list[Instruction]
    taken: int | None = None  # where its direct branch, jump or call leads
    flags_read: int = 0  # before it overwrites them
    flags_kept: int = STATUS_FLAGS
    live_before: int = STATUS_FLAGS
    live_after: int = STATUS_FLAGS


def _read_block(decoder: iced.Decoder, code: bytes, start: int, starts: set[int]) -> Block:
    """Returns the block at `start`. It is empty if the window cuts its first instruction short."""
    decoder.position = decoder.ip = at = start
    instructions = []
    flags_read, flags_kept = 0, STATUS_FLAGS
    taken = None
    for decoded in decoder:
        end = at + len(decoded)
        raw = code[at:end]
        instruction = _descriptions.get(raw)
        if instruction is None:
            if decoder.last_error == iced.DecoderError.NO_MORE_BYTES:
                break
            instruction = _descriptions[raw] = describe(decoded, raw)
        instructions.append(instruction)
        flags_read |= instruction.flags_read & flags_kept
        flags_kept &= instruction.flags_kept
        if instruction.flow:
            if instruction.flow <= Flow.CALL:
                taken = at + instruction.target
            at = end
            break
        at = end
        if at in starts or len(instructions) == _MAX_BLOCK_INSTRUCTIONS:
            break
    return Block(start, at, instructions, taken, flags_read, flags_kept)


def _follow_flags(blocks: dict[int, Block], may_change: bool) -> None:
    """Works out which flags are live round each block. In any code that is not here, all are."""

    def live_at(start: int | None) -> int:
        block = None if may_change or start is None else blocks.get(start)
        return STATUS_FLAGS if block is None else block.live_before

    # Each pass starts from an answer that is safe, and the second settles nearly all loops.
    for block in [*reversed(blocks.values())] * 2:
        flow = block.instructions[-1].flow
        if flow is Flow.BRANCH:
            block.live_after = live_at(block.taken) | live_at(block.end)
        elif flow is Flow.NEXT:
            block.live_after = live_at(block.end)
        else:
            block.live_after = live_at(block.taken)
        block.live_before = block.flags_read | block.live_after & block.flags_kept


def find_blocks(request: Request) -> dict[int, Block]:
    """Returns the entry's block and some that it leads to, by their starts and in that order."""
    if len(_descriptions) > _MAX_REMEMBERED:
        _descriptions.clear()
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
        block = _read_block(decoder, code, start, starts)
        if not block.instructions:
            continue
        blocks[start] = block
        count += len(block.instructions)
        flow = block.instructions[-1].flow
        if block.taken is not None and flow is not Flow.CALL:
            waiting.append(block.taken)
        if flow in _GO_ON_AFTER:
            waiting.append(block.end)
    if not blocks:  # its mapping ends in the middle of an instruction
        whole = Instruction(len(code) - request.entry, Flow.UNTRANSLATABLE)
        blocks[request.entry] = Block(request.entry, len(code), [whole])
    blocks = dict(sorted(blocks.items()))
    _follow_flags(blocks, request.may_change)
    return blocks

"""What the code at a call shows: the import that it calls, its argument and the caller's frame."""

import re
from collections.abc import Callable, Iterator
from typing import TypeAlias

from hwcount.decoding.instruction import MAX_INSTRUCTION_BYTES, Architecture, Flow
from hwcount.decoding.symbolic_execution import Constant, SymbolicExecutor, base_and_offset

CodeReader: TypeAlias = Callable[[int, int], bytes]  # from an address and a size
_CALL_SIZES = (5, 6, 4)  # direct and through a slot on x86-64, and on arm64
_STUB_BYTES = 16
_PROLOGUE_BYTES = 96
_DIRECT_CALL = re.compile(r"(?:callq?|bl) #?(0x[0-9a-f]+)", re.IGNORECASE)


def _in_order(
    architecture: Architecture, executor: SymbolicExecutor, code: bytes, address: int
) -> Iterator[Flow]:
    """Executes each instruction of the code, whatever the jumps, and yields its flow."""
    scanned = architecture.scan(code, address)
    for at, flow in zip(scanned.addresses, scanned.flows, strict=True):
        offset = at - address
        executor.execute(0, architecture.lift(code[offset : offset + MAX_INSTRUCTION_BYTES], at))
        yield flow


def slot_called_before(architecture: Architecture, read: CodeReader, after: int) -> int | None:
    """Returns the slot of the global offset table through which the call before `after` went."""
    for size in _CALL_SIZES:
        start = after - size
        code = read(start, size)
        length, text = architecture.disassemble(code, start) if len(code) == size else (0, "")
        if length != size or not text.startswith(("call", "bl")):
            continue
        if direct := _DIRECT_CALL.fullmatch(text):
            start = int(direct[1], 16)
            code = read(start, _STUB_BYTES)
        executor = SymbolicExecutor([architecture.stack_pointer])
        for flow in _in_order(architecture, executor, code, start):
            if flow is not Flow.NEXT:
                break
        addresses = [operand.address for operand in executor.memory_operands]
        return addresses[0].number if addresses and isinstance(addresses[0], Constant) else None
    return None


def frame_pointer_height(
    architecture: Architecture, read: CodeReader, start: int, end: int
) -> int | None:
    """Returns how far the frame pointer lies above the stack pointer after a function's prologue,
    if the code from `start` up to `end` shows that."""
    executor = SymbolicExecutor([architecture.stack_pointer])
    heights: list[int] = []
    for flow in _in_order(
        architecture, executor, read(start, min(end - start, _PROLOGUE_BYTES)), start
    ):
        base, frame_pointer = base_and_offset(executor.read(architecture.frame_pointer))
        stack_base, stack_pointer = base_and_offset(executor.read(architecture.stack_pointer))
        if heights and flow is not Flow.NEXT:
            break
        if base is stack_base:
            heights.append(frame_pointer - stack_pointer)
        elif heights:  # the stack was realigned, or grown by some variable size
            return None
    return max(heights, default=None)


def first_argument(
    architecture: Architecture, read: CodeReader, start: int, call: int
) -> int | None:
    """Returns the constant that a function's code, taken in order, leaves for a call to take."""
    executor = SymbolicExecutor([architecture.stack_pointer])
    for _ in _in_order(architecture, executor, read(start, call - start), start):
        pass
    value = executor.read(architecture.first_argument)
    return value.number if isinstance(value, Constant) else None

"""What the code at a call shows: the import that it calls, and the size of the caller's frame."""

import re
from collections.abc import Callable
from typing import TypeAlias

from hwcount.decoding.instruction import Architecture, Flow
from hwcount.decoding.symbolic_execution import Constant, SymbolicExecutor, base_and_offset

CodeReader: TypeAlias = Callable[[int, int], bytes]  # from an address and a size
_CALL_SIZES = (5, 6, 4)  # direct and through a slot on x86-64, and on arm64
_STUB_BYTES = 16
_PROLOGUE_BYTES = 96
_DIRECT_CALL = re.compile(r"(?:callq?|bl) #?(0x[0-9a-f]+)", re.IGNORECASE)


def _execute_until(
    architecture: Architecture, code: bytes, address: int, ends: tuple[Flow, ...]
) -> SymbolicExecutor:
    """Executes the code in order, up to and including the first instruction with such a flow."""
    executor = SymbolicExecutor([architecture.stack_pointer])
    scanned = architecture.scan(code, address)
    for at, flow in zip(scanned.addresses, scanned.flows, strict=True):
        executor.execute(0, architecture.lift(code[at - address :], at))
        if flow in ends:
            break
    return executor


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
        executor = _execute_until(architecture, code, start, (Flow.STOP, Flow.CALL, Flow.JUMP))
        addresses = [operand.address for operand in executor.memory_operands]
        return addresses[0].number if addresses and isinstance(addresses[0], Constant) else None
    return None


def frame_pointer_height(architecture: Architecture, read: CodeReader, start: int, end: int) -> int:
    """Returns how far the frame pointer lies above the stack pointer after a function's prologue.

    It returns 0 if the code from `start` up to `end` does not show that.
    """
    code = read(start, min(end - start, _PROLOGUE_BYTES))
    scanned = architecture.scan(code, start)
    ends = [
        at
        for at, flow in zip(scanned.addresses, scanned.flows, strict=True)
        if flow in (Flow.CALL, Flow.STOP)
    ]
    executor = _execute_until(architecture, code[: ends[0] - start] if ends else code, start, ())
    base, frame_pointer = base_and_offset(executor.read(architecture.frame_pointer))
    stack_base, stack_pointer = base_and_offset(executor.read(architecture.stack_pointer))
    return max(frame_pointer - stack_pointer, 0) if base is stack_base else 0

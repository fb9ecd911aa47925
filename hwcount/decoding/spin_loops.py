"""Telling from its code that a loop only waits for another thread."""

import re
from typing import NamedTuple

from hwcount.data.access_ops import READ, WRITE
from hwcount.decoding.instruction import (
    Architecture,
    Clobber,
    Compute,
    Effect,
    MemoryEffect,
    written_registers,
)
from hwcount.decoding.paths import PathInstruction
from hwcount.decoding.symbolic_execution import (
    Computed,
    Loaded,
    MemoryOperand,
    SymbolicExecutor,
    SymbolicValue,
)

MAX_LOOP_INSTRUCTIONS = 24
# These read the text of both machines' instructions, as objdump has it.
_PAUSE = re.compile(r"(pause|yield|isb|wfe|[tu]m?(pause|wait))\b")
_COMPARISON = re.compile(r"cmp(?!xchg)|test|bt[wlq]?\s|tst|[ct]bn?z|ccmp")
_EXCHANGE = re.compile(r"(lock )?(xchg|cmpxchg)|swp|cas|stl?xr")
_COUNTING = re.compile(r"(add|sub)[bwlqs]?\s.*[$#]|(inc|dec)[bwlq]?\s")
_MOVING = re.compile(
    r"mov(?!s[sd]\s|[au]p|dq)|lea|and|xor|set|cset|sh[lr]|sar|cltq|[su]xt|adrp|nop|[lm]fence|dmb"
    r"|ldr|lda|ldur|str|stur|j|b(\.|\s)"
)
_READS_CLOCK = re.compile(r"rdtsc|mrs \w+, cntvct")
_TIME_ARITHMETIC = re.compile(r"sub|or")
_ADDS_REGISTERS = re.compile(r"add[lq]? %?\w+(, ?%?\w+)+$")  # as unoptimised code indexes an array
_CLEARS_REGISTER = re.compile(r"xor|mov[lq]? [$]|mov \w+, (#|[wx]zr)")
_REGISTER = re.compile(r"%(r\d+)[dwb]?|%[re]?([a-d])[xlh]|%[re]?([sd]i|[bs]p)l?|\b[wx](\d+)")


class _Step(NamedTuple):
    text: str
    effects: list[Effect]
    shared: list[MemoryOperand]  # its accesses outside the stack frame


def is_pause(architecture: Architecture, instruction: PathInstruction) -> bool:
    """Returns whether it is one of those that tell the CPU of a wait."""
    return bool(_PAUSE.match(instruction.text(architecture)))


def _named_registers(text: str) -> set[str]:
    return {
        numbered or (letter and f"r{letter}x") or (index and f"r{index}") or f"x{arm_number}"
        for numbered, letter, index, arm_number in _REGISTER.findall(text)
    }


def _is_same(one: SymbolicValue | None, other: SymbolicValue | None) -> bool:
    """A pointer that is loaded again from the same place counts as the same."""
    if isinstance(one, Loaded) and isinstance(other, Loaded):
        return _is_same(one.address, other.address)
    if isinstance(one, Computed) and isinstance(other, Computed):
        return _is_same(one.left, other.left) and _is_same(one.right, other.right)
    return one is other and one is not None


def _run_turn(executor: SymbolicExecutor, lifted: list[_Step]) -> list[_Step]:
    steps = []
    for step in lifted:
        before = len(executor.memory_operands)
        executor.execute(0, step.effects)
        operands = executor.memory_operands[before:]
        shared = [one for one in operands if not (one.address and executor.in_frame(one.address))]
        steps.append(step._replace(shared=shared))
    return steps


def _compares_what_it_loads(steps: list[_Step]) -> bool:
    polled: set[str] = set()  # the registers that hold something of a shared load
    timed: set[str] = set()  # and those that hold something of the clock
    is_in_frame = False  # as unoptimised code keeps it
    for step in steps * 2:
        accesses = [one for one in step.effects if isinstance(one, MemoryEffect)]
        from_frame = is_in_frame and any(one.op & READ for one in accesses)
        uses_polled = bool(step.shared or from_frame or polled & _named_registers(step.text))
        uses_time = bool(_READS_CLOCK.match(step.text) or timed & _named_registers(step.text))
        if uses_polled and not uses_time and _COMPARISON.match(step.text):
            return True
        is_in_frame |= uses_polled and any(one.op == WRITE for one in accesses)
        written = written_registers(step.effects)
        polled = polled | written if uses_polled else polled - written
        is_load = step.shared and _MOVING.match(step.text)
        timed = timed | written if uses_time and not is_load else timed - written
    return False


def _computes(steps: list[_Step]) -> bool:
    """Returns whether a register takes on a new value in each turn, other than by counting."""
    sources: dict[str, set[str]] = {}  # the registers, at the start of a turn, that each comes from
    for step in steps:
        if _COUNTING.match(step.text):
            continue
        for effect in step.effects:
            if isinstance(effect, Compute):
                names = [one for one in (effect.left, effect.right) if isinstance(one, str)]
                sources[effect.target] = set().union(*(sources.get(one, {one}) for one in names))
            elif isinstance(effect, Clobber):
                sources[effect.target] = set()
            elif isinstance(effect, MemoryEffect) and effect.op == READ and effect.value:
                sources[str(effect.value)] = set()
    return any(name in origins for name, origins in sources.items())


def _only_tries_a_lock(steps: list[_Step]) -> bool:
    """A loop that retries an update carries the value that it found into its next try."""
    texts = [step.text for step in steps]
    compares_and_swaps = any(re.search("cmpxchg|^cas|^stl?xr", text) for text in texts)
    return not compares_and_swaps or (
        any(map(_CLEARS_REGISTER.match, texts))
        and not any(_COUNTING.match(text) or text.startswith("lea") for text in texts)
    )


def is_spin_loop(
    architecture: Architecture, loop: list[PathInstruction], has_frame_pointer: bool
) -> bool:
    """Such a loop has a pause. Or it only counts, and tests memory at addresses that stay put."""
    if any(is_pause(architecture, one) for one in loop):
        return True
    texts = [one.text(architecture) for one in loop]
    allowed = [_COMPARISON, _EXCHANGE, _COUNTING, _MOVING, _ADDS_REGISTERS]
    if any(map(_READS_CLOCK.match, texts)):  # a wait with a time limit
        allowed += [_READS_CLOCK, _TIME_ARITHMETIC]
    if not all(any(kind.match(text) for kind in allowed) for text in texts):
        return False
    lifted = [
        _Step(text, architecture.lift(one.code, one.address), [])
        for one, text in zip(loop, texts, strict=True)
    ]
    # A sum that is kept in the frame would be missed below.
    effects = [effect for step in lifted for effect in step.effects]
    writes = any(isinstance(one, MemoryEffect) and one.op & WRITE for one in effects)
    if writes and any(map(_ADDS_REGISTERS.match, texts)):
        return False
    frame_pointers = [architecture.frame_pointer] if has_frame_pointer else []
    executor = SymbolicExecutor([architecture.stack_pointer, *frame_pointers])
    # The first turn may use values from before the loop.
    _, second, third = (_run_turn(executor, lifted) for _ in range(3))
    for step, next_time in zip(second, third, strict=True):
        for one, other in zip(step.shared, next_time.shared, strict=False):
            stores = one.op & WRITE and not _EXCHANGE.match(step.text)
            if stores or not _is_same(one.address, other.address):
                return False
    if any(_EXCHANGE.match(step.text) and step.shared for step in second):
        return _only_tries_a_lock(second)
    return _compares_what_it_loads(second) and not _computes(second)

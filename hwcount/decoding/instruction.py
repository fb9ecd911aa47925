"""The effects that every architecture's instructions are lifted to, and what a decoder offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple, Protocol, TypeAlias

from hwcount.data.access_ops import READ

MAX_INSTRUCTION_BYTES = 15
MASK_32 = (1 << 32) - 1
MASK_64 = (1 << 64) - 1

# A general register by its lower-case 64-bit name ("rax", "x3", "sp"), or a constant.
# Any other name ("address", "t0") is a temporary that lives within one instruction.
Operand: TypeAlias = str | int
Operator: TypeAlias = Literal["add", "sub", "mul", "and", "or", "xor", "shl", "shr", "sar", "sext"]


class Compute(NamedTuple):
    """Sets `target = left <operator> right`, on the low `bits` of each, and zero-extends it.

    A move is an addition of 0. "sext" extends the sign of the low `right` bits of `left`.
    """

    target: str
    operator: Operator
    left: Operand
    right: Operand
    bits: Literal[32, 64] = 64


class MemoryEffect(NamedTuple):
    """Accesses `size` bytes of data. `address` is None when general registers cannot give it.

    `value` is the register that a plain READ fills (zero-extended) or the operand that a plain
    WRITE stores. It is None for vector registers and for updates.
    """

    address: Operand | None
    size: int
    op: int
    value: Operand | None = None
    thread_local: bool = False
    repeats: bool = False  # a string instruction, which can be interrupted part way


class Clobber(NamedTuple):
    """Gives `target` a value that is not modelled."""

    target: str


@dataclass(frozen=True)
class Fence:
    """Waits until earlier stores are complete."""


@dataclass(frozen=True)
class Slow:
    """Takes many cycles by itself, as a division does."""


Effect: TypeAlias = Compute | MemoryEffect | Clobber | Fence | Slow


def written_registers(effects: list[Effect]) -> set[str]:
    written = {one.target for one in effects if isinstance(one, Compute | Clobber)}
    loads = [one for one in effects if isinstance(one, MemoryEffect) and one.op == READ]
    return written | {one.value for one in loads if isinstance(one.value, str)}


class Flow(Enum):
    """This says where control goes after an instruction."""

    NEXT = auto()
    JUMP = auto()
    BRANCH = auto()  # conditional
    CALL = auto()  # system calls too: any register or memory may change
    STOP = auto()  # return, indirect jump, trap, or bytes that are no instruction


@dataclass(frozen=True, slots=True)
class ScannedCode:
    """This describes consecutive instructions, as far as the flow of control goes."""

    addresses: Sequence[int]
    flows: Sequence[Flow]
    jumps: dict[int, int]  # the target address of each JUMP or BRANCH, by its index


class Architecture(Protocol):
    """This is a decoder, with the facts about its machine's registers."""

    # Register name to its bit in perf_event_attr.sample_regs_user, in rising order.
    registers: dict[str, int]
    stack_pointer: str
    frame_pointer: str
    dwarf_registers: dict[int, str]  # the name for each of DWARF's numbers
    # The calling convention.
    preserved: frozenset[str]  # across a call
    first_argument: str
    result: str
    # Where a call leaves the return address, if not on the stack.
    link_register: str | None
    # Whether an interrupt may abandon a stalled access, so that the sample points at it.
    stops_before_stall: bool

    def scan(self, code: bytes, address: int) -> ScannedCode:
        """Splits `code`, which starts on an instruction at `address`, into instructions.

        It must be fast, since it is given whole functions.
        """

    def lift(self, code: bytes, address: int) -> list[Effect]:
        """Returns the effects, in order, of the one instruction that `code` starts with.

        Every general register that it writes is the target of some effect. Addresses relative to
        the program counter are constants. Prefetches and no-ops access nothing.
        """

    def disassemble(self, code: bytes, address: int) -> tuple[int, str]:
        """Returns the size and the assembly language of the instruction that `code` starts with."""

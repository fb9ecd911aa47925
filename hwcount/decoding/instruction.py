"""What the replay needs to know of a machine instruction, whatever the architecture."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple, Protocol, TypeAlias

# A general register by its lower-case 64-bit name ("rax", "x3", "sp"), or a constant.
# Any other name ("address", "t0") is a temporary that lives within one instruction.
Operand: TypeAlias = str | int
Operator: TypeAlias = Literal["add", "sub", "mul", "and", "or", "xor", "shl", "shr", "sar", "sext"]


class Compute(NamedTuple):
    """`target = left <operator> right` on the low `bits` of each, zero-extended to 64 bits.

    A move is an addition of 0. "sext" extends the sign of the low `right` bits of `left`.
    """

    target: str
    operator: Operator
    left: Operand
    right: Operand
    bits: Literal[32, 64] = 64


class Access(NamedTuple):
    """A data access of `size` bytes. `address` is None when general registers cannot give it.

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
    """`target` takes a value that is not modelled."""

    target: str


@dataclass(frozen=True)
class Fence:
    """Waits until earlier stores are complete."""


@dataclass(frozen=True)
class Slow:
    """Takes many cycles by itself, as a division does."""


Effect: TypeAlias = Compute | Access | Clobber | Fence | Slow


class Flow(Enum):
    NEXT = auto()
    JUMP = auto()
    BRANCH = auto()  # conditional
    CALL = auto()  # system calls too: any register or memory may change
    STOP = auto()  # return, indirect jump, trap, or bytes that are no instruction


@dataclass(frozen=True, slots=True)
class Listing:
    """Consecutive instructions. `jumps` maps an index to the address that a JUMP or BRANCH has."""

    addresses: Sequence[int]
    flows: Sequence[Flow]
    jumps: dict[int, int]


class Architecture(Protocol):
    # Register name to its bit in perf_event_attr.sample_regs_user, in rising order.
    registers: dict[str, int]
    stack_pointer: str
    frame_pointer: str
    dwarf_registers: dict[int, str]
    # The calling convention.
    preserved: frozenset[str]
    first_argument: str
    result: str
    # Where a call leaves the return address, if not on the stack.
    link_register: str | None
    # Whether an interrupt may abandon a stalled access, so that the sample points at it.
    stops_before_stall: bool

    def scan(self, code: bytes, address: int) -> Listing:
        """Split `code`, which starts on an instruction at `address`. Fast: whole functions come."""

    def lift(self, code: bytes, address: int) -> list[Effect]:
        """The effects, in order, of the one instruction that `code` starts with.

        Every general register that it writes is the target of some effect. Addresses relative to
        the program counter are constants. Prefetches and no-ops access nothing.
        """

    def spell(self, code: bytes, address: int) -> tuple[int, str]:
        """The size of the instruction that `code` starts with, and its assembly language."""

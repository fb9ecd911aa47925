"""What the two decoders of x86-64 have in common."""

from hwcount.decoding.instruction import Compute, Effect

PERF_BITS = {
    **{name: bit for bit, name in enumerate(["rax", "rbx", "rcx", "rdx", "rsi", "rdi"])},
    **{"rbp": 6, "rsp": 7},
    **{f"r{number}": number + 8 for number in range(8, 16)},
}
_DWARF_ORDER = ["rax", "rdx", "rcx", "rbx", *list(PERF_BITS)[4:]]
LOADED = "loaded"


def address_sum(base: str | None, index: str | None, scale: int, displacement: int) -> list[Effect]:
    """Leaves the sum in the temporary "address"."""
    if not index:
        return [Compute("address", "add", base or 0, displacement)]
    return [
        Compute("scaled", "mul", index, scale),
        Compute("scaled", "add", base or 0, "scaled"),
        Compute("address", "add", "scaled", displacement),
    ]


class Conventions:
    registers = PERF_BITS
    stack_pointer = "rsp"
    frame_pointer = "rbp"
    link_register: str | None = None
    stops_before_stall = False
    preserved = frozenset(["rbx", "rbp", "rsp", "r12", "r13", "r14", "r15"])
    first_argument, result = "rdi", "rax"

    def __init__(self) -> None:
        self.dwarf_registers = dict(enumerate(_DWARF_ORDER))

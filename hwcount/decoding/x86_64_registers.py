"""What the two decoders of x86-64 have in common."""

from hwcount.decoding.instruction import Clobber, Compute, Effect

_NUMBERED = [f"r{number}" for number in range(8, 16)]
# The bit of each register in perf_event_attr.sample_regs_user. Bits 8 to 15 are other registers.
PERF_BITS = {
    **{"rax": 0, "rbx": 1, "rcx": 2, "rdx": 3, "rsi": 4, "rdi": 5, "rbp": 6, "rsp": 7},
    **{name: bit for bit, name in enumerate(_NUMBERED, 16)},
}
# The names of each register's low 32, 16 and 8 bits, and then of its second byte if that has one.
REGISTER_PARTS = {
    **{f"r{x}x": (f"e{x}x", f"{x}x", f"{x}l", f"{x}h") for x in "abcd"},
    **{f"r{x}": (f"e{x}", x, f"{x}l") for x in ("si", "di", "bp", "sp")},
    **{f"r{n}": (f"r{n}d", f"r{n}w", f"r{n}b") for n in range(8, 16)},
}
_DWARF_ORDER = ["rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", *_NUMBERED]
# The temporary that holds what an instruction reads from memory.
LOADED = "loaded"


def address_sum(base: str | None, index: str | None, scale: int, displacement: int) -> list[Effect]:
    """Returns effects that leave `base + index * scale + displacement` in "address"."""
    if not index:
        return [Compute("address", "add", base or 0, displacement)]
    return [
        Compute("scaled", "mul", index, scale),
        Compute("scaled", "add", base or 0, "scaled"),
        Compute("address", "add", "scaled", displacement),
    ]


def remaining_clobbers(effects: list[Effect], written: set[str]) -> list[Effect]:
    """Returns a Clobber for each written register whose new value the effects do not compute."""
    computed = {effect.target for effect in effects if isinstance(effect, Compute)}
    return [Clobber(name) for name in sorted(written - computed)]


class X86Conventions:
    """This is the part of an `Architecture` that the System V ABI and the kernel fix."""

    registers = PERF_BITS
    stack_pointer = "rsp"
    frame_pointer = "rbp"
    link_register: str | None = None
    stops_before_stall = False
    preserved = frozenset(["rbx", "rbp", "rsp", "r12", "r13", "r14", "r15"])
    first_argument = "rdi"
    result = "rax"

    def __init__(self) -> None:
        self.dwarf_registers = dict(enumerate(_DWARF_ORDER))

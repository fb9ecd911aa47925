"""The way to the code generator. See csrc/generator/forms.h and csrc/translated/format.h."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked
from hwcount.kernel.shared.count_kinds import Mix

READS: int = lib.READS
WRITES: int = lib.WRITES
ALL_STATUS_FLAGS: int = lib.ALL_STATUS_FLAGS
NO_REGISTER: int = lib.NO_REGISTER
AL_AS_INDEX: int = lib.AL_AS_INDEX
FROM_FS: int = lib.FROM_FS
ADDRESS_32: int = lib.ADDRESS_32
WITH_BIT_OFFSET: int = lib.WITH_BIT_OFFSET
# Two more members of a set of registers. No check is moved above an instruction that writes the
# first, since every access needs it. Every instruction writes the second.
BARRIER = 1 << 30
ANY_REGISTER = 1 << 31
_MAX_INSTRUCTION_BYTES = 15


class AccessKind(IntEnum):
    PLAIN = lib.STOP_ACCESS
    MASKED = lib.STOP_MASKED_ACCESS
    PACKED = lib.STOP_PACKED_ACCESS
    GATHER = lib.STOP_GATHER
    TILE = lib.STOP_TILE
    STRING = lib.STOP_STRING


class Flow(IntEnum):
    """Where execution goes after an instruction."""

    NEXT = lib.FLOW_NEXT
    BRANCH = lib.FLOW_BRANCH
    JUMP = lib.FLOW_JUMP
    CALL = lib.FLOW_CALL
    INDIRECT_JUMP = lib.FLOW_INDIRECT_JUMP
    INDIRECT_CALL = lib.FLOW_INDIRECT_CALL
    SYSCALL = lib.FLOW_SYSCALL
    FAULT = lib.FLOW_FAULT
    UNTRANSLATABLE = lib.FLOW_UNTRANSLATABLE


@dataclass(slots=True)
class Access:
    """The members of a struct access_form and of its operand."""

    kind: AccessKind
    op: int
    size: int
    base: int
    index: int
    scale: int
    displacement: int
    addressing: int
    element_size: int
    index_size: int
    bit_register: int
    tile: int
    needs: int
    is_relative: bool
    is_aligned: bool
    setup: bytes


@dataclass(slots=True)
class Form:
    """The members of a struct form."""

    size: int
    flow: Flow = Flow.NEXT
    code: bytes = b""
    load_address: bytes = b""
    borrowed: int = NO_REGISTER
    distance_at: int = 0
    distance_size: int = 0
    flags_read: int = 0
    flags_kept: int = ALL_STATUS_FLAGS
    pops_flags: bool = False
    keeps_r11: bool = False
    writes: int = ANY_REGISTER
    stack_change: int = 0
    mix: Mix = field(default_factory=Mix)
    accesses: list[Access] = field(default_factory=list)


def state_offset(member: str, *index: int) -> int:
    """Returns the offset from %gs of a member of struct guest_state."""
    offset: int = ffi.offsetof("struct guest_state", member, *index)
    return offset


def _access_members(access: Access) -> dict[str, Any]:
    operand = {
        "kind": access.kind,
        "op": access.op,
        "size": access.size,
        "base": access.base,
        "index": access.index,
        "scale": access.scale,
        "addressing": access.addressing,
        "element_size": access.element_size,
        "index_size": access.index_size,
        "bit_register": access.bit_register,
        "tile": access.tile,
    }
    return {
        "operand": operand,
        "displacement": access.displacement,
        "needs": access.needs,
        "is_relative": access.is_relative,
        "is_aligned": access.is_aligned,
        "setup": (len(access.setup), access.setup),
    }


def learn_form(code: bytes, form: Form) -> None:
    """Tells the generator the form of the instruction at the start of `code`."""
    members = {
        "size": form.size,
        "flow": form.flow,
        "code": (len(form.code), form.code),
        "load_address": (len(form.load_address), form.load_address),
        "borrowed": form.borrowed,
        "distance_at": form.distance_at,
        "distance_size": form.distance_size,
        "flags_read": form.flags_read,
        "flags_kept": form.flags_kept,
        "pops_flags": form.pops_flags,
        "keeps_r11": form.keeps_r11,
        "writes": form.writes,
        "stack_change": form.stack_change,
        "mix": (bytes(form.mix),),
        "access_count": len(form.accesses),
        "accesses": [_access_members(access) for access in form.accesses],
    }
    checked(lib.hwc_learn_form(code, ffi.new("struct form *", members)))


class Mailbox:
    """A request for a translation, and the room for its reply. Places are offsets in its window."""

    def __init__(self, mailbox: Any) -> None:
        self._request = ffi.addressof(mailbox, "request")
        self._reply = ffi.addressof(mailbox, "reply")
        self._code = ffi.buffer(self._request.code)

    def generate(self) -> int | None:
        """Writes the reply, or else returns the place of an instruction that must be learnt."""
        place: int = lib.hwc_generate(self._request, self._reply)
        return place if place >= 0 else None

    def code_at(self, place: int) -> bytes:
        """Returns as much of the window as an instruction there could take."""
        code: bytes = self._code[place : min(place + _MAX_INSTRUCTION_BYTES, self._request.size)]
        return code

    def end_window(self, place: int) -> None:
        self._request.size = place

"""The constants and layouts of csrc/translated/format.h, for the code that hwcount generates."""

import struct
from enum import IntEnum
from typing import NamedTuple

from hwcount.kernel._native import ffi, lib

READS: int = lib.READS
WRITES: int = lib.WRITES
PERMIT_SHIFT: int = lib.PERMIT_SHIFT
PERMIT_BYTES: int = lib.PERMIT_BYTES
# These two are offsets from %gs.
READ_PERMITS: int = lib.PERMITS_AT + ffi.offsetof("struct permits", "reads")
WRITE_PERMITS: int = lib.PERMITS_AT + ffi.offsetof("struct permits", "writes")

TALLY_BYTES: int = ffi.sizeof("struct tally")
SITE_POINTER_BYTES: int = ffi.sizeof("struct site *")
CELL_BYTES: int = lib.CELL_BYTES
CELL_ENTRY: int = lib.CELL_ENTRY
CELL_STOP: int = lib.CELL_STOP
CELL_DISPLACEMENT: int = CELL_STOP + ffi.offsetof("struct stop", "displacement")
MAX_UNIT_INSTRUCTIONS: int = lib.MAX_UNIT_INSTRUCTIONS

NO_REGISTER: int = lib.NO_REGISTER
AL_AS_INDEX: int = lib.AL_AS_INDEX
FROM_FS: int = lib.FROM_FS
ADDRESS_32: int = lib.ADDRESS_32
FLAGS_IN_PROBE: int = lib.FLAGS_IN_PROBE
LAST_OF_BLOCK: int = lib.LAST_OF_BLOCK


class StopKind(IntEnum):
    JUMP = lib.STOP_JUMP
    COUNTDOWN = lib.STOP_COUNTDOWN
    CHANGED_CODE = lib.STOP_CHANGED_CODE
    SYSCALL = lib.STOP_SYSCALL
    UNTRANSLATABLE = lib.STOP_UNTRANSLATABLE
    ACCESS = lib.STOP_ACCESS
    MASKED_ACCESS = lib.STOP_MASKED_ACCESS
    PACKED_ACCESS = lib.STOP_PACKED_ACCESS
    GATHER = lib.STOP_GATHER
    STRING = lib.STOP_STRING


class Request(NamedTuple):
    """A window of a program's code. `entry` and `known_blocks` are offsets in it."""

    address: int
    code: bytes
    entry: int
    known_blocks: frozenset[int]
    first_tally: int
    is_watched: bool
    may_change: bool
    is_program: bool


class Reply(NamedTuple):
    """A unit of translated code. The lists hold packed structs."""

    start: int
    end: int
    tally_end: int
    stops: list[bytes]
    blocks: list[bytes]
    positions: list[bytes]
    code: bytearray


def state_offset(member: str, *index: int) -> int:
    """Returns the offset from %gs of a member of struct guest_state."""
    offset: int = ffi.offsetof("struct guest_state", member, *index)
    return offset


def _packer(name: str, members: str) -> struct.Struct:
    """Returns what packs these members of a C struct, in that order. It is far quicker than cffi.

    A member that is itself a struct is given as bytes.
    """
    fields = dict(ffi.typeof(name).fields)
    layout = "<"
    for member in members.split():
        field = fields[member]
        size = ffi.sizeof(field.type)
        layout += f"{field.offset - struct.calcsize(layout)}x"
        if field.type.kind == "struct":
            layout += f"{size}s"
        else:
            letter = {1: "b", 2: "h", 4: "i", 8: "q"}[size]
            layout += letter.upper() if field.type.cname.startswith("u") else letter
    return struct.Struct(f"{layout}{ffi.sizeof(name) - struct.calcsize(layout)}x")


pack_stop = _packer("struct stop", "ip displacement resume tally hoisted traits operand").pack
pack_position = _packer("struct position", "offset ip borrowed").pack


def pack_operand(kind: StopKind, **members: int) -> bytes:
    return bytes(ffi.buffer(ffi.new("struct operand *", {"kind": kind, **members})))

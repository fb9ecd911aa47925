"""Checking a unit against the limits of csrc/translated/format.h."""

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.shared.translated_code import Mailbox
from hwcount.translation.windows import translate

WINDOW_BYTES = lib.WINDOW_BYTES
_MAILBOX = ffi.new("struct mailbox *")


def check_unit(code, entry=0, address=0x5555_0000_0000, may_change=False):
    """Translates the window, and returns the unit."""
    traits = lib.CODE_IS_PROGRAM | (lib.CODE_MAY_CHANGE if may_change else 0)
    request = {"address": address, "code": code, "size": len(code), "entry": entry}
    _MAILBOX.request = request | {"first_tally": lib.TALLIES_AT, "traits": traits}
    translate(Mailbox(_MAILBOX[0]))
    reply = _MAILBOX.reply
    assert reply.start <= entry < reply.end <= len(code)
    assert reply.stop_count <= lib.MAX_UNIT_STOPS
    assert 0 < reply.block_count <= lib.MAX_UNIT_INSTRUCTIONS
    assert 0 < reply.position_count <= lib.MAX_UNIT_POSITIONS
    assert 0 < reply.code_size <= lib.MAX_UNIT_CODE_BYTES
    return reply

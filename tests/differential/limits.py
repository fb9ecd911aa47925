"""Checking a unit against the limits of csrc/translated/format.h."""

from hwcount.kernel._native import lib
from hwcount.kernel.shared.translated_code import Request
from hwcount.translation.unit import translate

WINDOW_BYTES = lib.WINDOW_BYTES


def check_unit(code, entry=0, address=0x5555_0000_0000, may_change=False):
    """Translates the window, and returns the unit."""
    reply = translate(
        Request(
            address=address,
            code=code,
            entry=entry,
            known_blocks=frozenset(),
            first_tally=lib.TALLIES_AT,
            is_watched=True,
            may_change=may_change,
            is_program=True,
        )
    )
    assert reply.start <= entry < reply.end <= len(code)
    assert len(reply.stops) <= lib.MAX_UNIT_STOPS
    assert 0 < len(reply.blocks) <= lib.MAX_UNIT_INSTRUCTIONS
    assert 0 < len(reply.positions) <= lib.MAX_UNIT_POSITIONS
    assert 0 < len(reply.code) <= lib.MAX_UNIT_CODE_BYTES
    return reply

"""The memory through which programs ask the translator for code. See csrc/translated/channel.h."""

import mmap
import os
from enum import IntEnum
from typing import Any, NamedTuple

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked, text_of
from hwcount.kernel.shared.translated_code import Reply, Request

CHANNEL_BYTES: int = ffi.sizeof("struct channel")


class Departure(IntEnum):
    """Why a process, or a part of it, ran natively."""

    NO_TRANSLATOR = lib.DEPARTED_NO_TRANSLATOR
    NO_MEMORY = lib.DEPARTED_NO_MEMORY
    NO_EXECUTABLE_MEMORY = lib.DEPARTED_NO_EXECUTABLE_MEMORY
    INSTRUCTION = lib.DEPARTED_INSTRUCTION
    UNREADABLE_CODE = lib.DEPARTED_UNREADABLE_CODE
    GS = lib.DEPARTED_GS
    SHADOW_STACK = lib.DEPARTED_SHADOW_STACK
    RESTARTABLE_SEQUENCE = lib.DEPARTED_RESTARTABLE_SEQUENCE
    SANDBOX = lib.DEPARTED_SANDBOX
    SHARED_ADDRESS_SPACE = lib.DEPARTED_SHARED_ADDRESS_SPACE
    TRACED = lib.DEPARTED_TRACED
    EARLY_THREADS = lib.DEPARTED_EARLY_THREADS


class DepartedPrograms(NamedTuple):
    reason: Departure
    first: str  # its name
    total: int


def new_channel_file() -> int:
    return checked(lib.hwc_memory_file(CHANNEL_BYTES, True))


def _fill(array: Any, content: bytes | bytearray) -> None:
    """Raises an error if the content does not fit."""
    ffi.buffer(array)[: len(content)] = content


class Channel:
    """hwcount and the translator each map the channel's file through this."""

    def __init__(self, file: int) -> None:
        self._mapping = mmap.mmap(file, CHANNEL_BYTES)
        self._channel = ffi.from_buffer("struct channel *", self._mapping)

    def close(self) -> None:
        ffi.release(self._channel)
        del self._channel  # so that a later use is an error, and not a crash
        self._mapping.close()

    def name_arena(self, path: str) -> None:
        self._channel.arena_path = os.fsencode(path)

    def departures(self) -> list[DepartedPrograms]:
        found = []
        for reason in Departure:
            programs = self._channel.departures[reason]
            if programs.count:
                found.append(DepartedPrograms(reason, text_of(programs.first), programs.count))
        return found

    def direct_vforks(self) -> int:
        count: int = self._channel.direct_vforks
        return count

    def seen_seconds(self) -> float:
        """Returns the user time that processes had while they were translated."""
        microseconds: int = self._channel.seen_microseconds
        return microseconds / 1e6

    def begin_serving(self) -> None:
        """Lets the programs know at once when the calling thread ends, however it does."""
        checked(lib.hwc_channel_serve(self._channel))

    def wait_for_mailbox(self) -> int | None:
        """Returns the number of a mailbox that holds a request, or None after a short while."""
        number: int = lib.hwc_channel_wait(self._channel)
        return number if number >= 0 else None

    def request_in(self, mailbox: int) -> Request:
        request = self._channel.mailboxes[mailbox].request
        return Request(
            address=request.address,
            code=ffi.buffer(request.code)[: request.size],
            entry=request.entry,
            known_blocks=frozenset(ffi.unpack(request.known, request.known_count)),
            first_tally=request.first_tally,
            is_watched=not request.traits & lib.CODE_IS_UNWATCHED,
            may_change=bool(request.traits & lib.CODE_MAY_CHANGE),
            is_program=bool(request.traits & lib.CODE_IS_PROGRAM),
        )

    def answer(self, mailbox: int, reply: Reply) -> None:
        out = self._channel.mailboxes[mailbox].reply
        out.start, out.end, out.tally_end = reply.start, reply.end, reply.tally_end
        out.stop_count = len(reply.stops)
        out.block_count = len(reply.blocks)
        out.position_count = len(reply.positions)
        out.code_size = len(reply.code)
        _fill(out.stops, b"".join(reply.stops))
        _fill(out.blocks, b"".join(reply.blocks))
        _fill(out.positions, b"".join(reply.positions))
        _fill(out.code, reply.code)
        lib.hwc_channel_answer(self._channel, mailbox)

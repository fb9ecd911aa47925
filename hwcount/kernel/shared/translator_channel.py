"""The memory through which programs ask the translator for code. See csrc/translated/channel.h."""

import mmap
import os
from collections.abc import Iterable
from enum import IntEnum, IntFlag
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked, text_of
from hwcount.kernel.shared.count_kinds import Mix
from hwcount.kernel.shared.translated_code import Mailbox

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


class Traits(IntFlag):
    """What QEMU's plugin must know of an instruction, besides its mix."""

    NONE = 0
    UNKNOWN = lib.DECODED_UNKNOWN
    STRING = lib.DECODED_STRING
    GATHER = lib.DECODED_GATHER
    SEEN_BY_NEW = lib.DECODED_SEEN_BY_NEW
    UNSEEN = lib.DECODED_UNSEEN


class DecodedInstruction(NamedTuple):
    mix: Mix
    op: int = 0  # of every one of its accesses, or 0 if they differ
    traits: Traits = Traits.NONE

    def pack(self) -> bytes:
        """Returns the bytes of a struct decoded_instruction."""
        members = ((bytes(self.mix),), self.op, self.traits)
        return bytes(ffi.buffer(ffi.new("struct decoded_instruction *", members)))


class Decoding:
    """The instructions that QEMU's plugin asks about, and the room for the answers."""

    def __init__(self, mailbox: Any) -> None:
        self._decoding = ffi.addressof(mailbox, "decoding")

    def instructions(self) -> list[bytes]:
        sizes = ffi.buffer(self._decoding.sizes)[: self._decoding.count]
        code = ffi.buffer(self._decoding.code)[: sum(sizes)]
        return [code[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]

    def write_answers(self, packed: Iterable[bytes]) -> None:
        answers = b"".join(packed)
        ffi.buffer(self._decoding.answers)[: len(answers)] = answers


def new_channel_file() -> int:
    return checked(lib.hwc_memory_file(CHANNEL_BYTES, True))


class Channel:
    """hwcount and the translator each map the channel's file through this."""

    def __init__(self, file: int) -> None:
        self._mapping = mmap.mmap(file, CHANNEL_BYTES)
        self._channel = ffi.from_buffer("struct channel *", self._mapping)

    def close(self) -> None:
        ffi.release(self._channel)
        del self._channel  # so that a later use is an error, and not a crash
        self._mapping.close()

    def name_results(self, path: str) -> None:
        self._channel.results_path = os.fsencode(path)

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

    def emulated_traits(self) -> Traits:
        """Returns those of the instructions whose counts QEMU has left in doubt."""
        return Traits(self._channel.emulated_traits)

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

    def mailboxes(self) -> list[Mailbox]:
        return [Mailbox(mailbox) for mailbox in self._channel.mailboxes]

    def decodings(self) -> list[Decoding]:
        return [Decoding(mailbox) for mailbox in self._channel.mailboxes]

    def answer(self, number: int) -> None:
        """Tells the program that the reply is in that mailbox."""
        lib.hwc_channel_answer(self._channel, number)

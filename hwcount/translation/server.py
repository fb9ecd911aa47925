"""The translator's process. Its argument is the channel's descriptor, and "detach" may follow.

If the name of a machine follows instead, it decodes that machine's instructions for QEMU's plugin.
Each decoder is imported only when it is wanted, since iced-x86 is installed only on x86-64.
"""

import os
import select
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import lru_cache

from hwcount.kernel.shared.translator_channel import Channel, DecodedInstruction

# It writes the reply into the mailbox with that number.
Service = Callable[[int], None]
_KEPT_ANSWERS = 1 << 18


def _translating(channel: Channel) -> Service:
    from hwcount.translation.windows import translate

    mailboxes = channel.mailboxes()
    return lambda number: translate(mailboxes[number])


def _decoding(channel: Channel, decode: Callable[[bytes], DecodedInstruction]) -> Service:
    decodings = channel.decodings()

    @lru_cache(_KEPT_ANSWERS)
    def answer_for(code: bytes) -> bytes:
        return decode(code).pack()

    def decode_all(number: int) -> None:
        decoding = decodings[number]
        decoding.write_answers(map(answer_for, decoding.instructions()))

    return decode_all


def _service_for(channel: Channel, options: Sequence[str]) -> Service:
    if "aarch64" in options:
        from hwcount.translation import aarch64_mix

        return _decoding(channel, aarch64_mix.decode)
    if "x86_64" in options:
        from hwcount.translation import emulated_x86_64

        return _decoding(channel, emulated_x86_64.decode)
    return _translating(channel)


def _has_input_ended() -> bool:
    readable, _, _ = select.select([sys.stdin], [], [], 0)
    return bool(readable)


def serve(channel: Channel, service: Service) -> None:
    """Answers requests until hwcount ends. If this fails, the programs go on natively."""
    channel.begin_serving()
    print("ready", flush=True)
    while not _has_input_ended():
        while (number := channel.wait_for_mailbox()) is not None:
            service(number)
            channel.answer(number)


def _detach() -> None:
    if os.fork():
        os._exit(0)
    os.chdir("/")


if __name__ == "__main__":
    if "detach" in sys.argv:
        _detach()
    own_channel = Channel(int(sys.argv[1]))
    # The kernel can tell the programs of this process's end only if the channel is still mapped,
    # and an orderly exit would unmap it.
    try:
        serve(own_channel, _service_for(own_channel, sys.argv[2:]))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)

"""The translator's process. Its argument is the channel's descriptor, and "detach" may follow."""

import os
import select
import sys
import traceback

from hwcount.kernel.shared.translated_code import Mailbox, learn_form
from hwcount.kernel.shared.translator_channel import Channel
from hwcount.translation.instructions import describe


def translate(mailbox: Mailbox) -> None:
    while (place := mailbox.generate()) is not None:
        code = mailbox.code_at(place)
        if form := describe(code):
            learn_form(code, form)
        else:
            mailbox.end_window(place)


def _has_input_ended() -> bool:
    readable, _, _ = select.select([sys.stdin], [], [], 0)
    return bool(readable)


def serve(channel: Channel) -> None:
    """Answers requests until hwcount ends. If this fails, the programs go on natively."""
    mailboxes = channel.mailboxes()
    channel.begin_serving()
    print("ready", flush=True)
    while not _has_input_ended():
        while (number := channel.wait_for_mailbox()) is not None:
            translate(mailboxes[number])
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
        serve(own_channel)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)

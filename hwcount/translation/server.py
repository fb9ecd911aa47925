"""The translator's process. Its arguments are the channel's descriptor and hwcount's pid."""

import os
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


def serve(channel: Channel, parent: int) -> None:
    """Answers requests until hwcount ends. If this fails, the programs go on natively."""
    mailboxes = channel.mailboxes()
    channel.begin_serving()
    print("ready", flush=True)
    while os.getppid() == parent:
        number = channel.wait_for_mailbox()
        if number is not None:
            translate(mailboxes[number])
            channel.answer(number)


if __name__ == "__main__":
    own_channel = Channel(int(sys.argv[1]))
    # The kernel can tell the programs of this process's end only if the channel is still mapped,
    # and an orderly exit would unmap it.
    try:
        serve(own_channel, int(sys.argv[2]))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)

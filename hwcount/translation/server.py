"""The translator's process. Its arguments are the channel's descriptor and hwcount's pid."""

import gc
import os
import sys
import traceback

from hwcount.kernel.shared.translator_channel import Channel
from hwcount.translation.unit import translate


def serve(channel: Channel, parent: int) -> None:
    """Answers requests until hwcount ends. If this fails, the programs go on natively."""
    gc.disable()  # it makes no cycles, and collecting would keep going over all that it remembers
    channel.begin_serving()
    print("ready", flush=True)
    while os.getppid() == parent:
        mailbox = channel.wait_for_mailbox()
        if mailbox is not None:
            channel.answer(mailbox, translate(channel.request_in(mailbox)))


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

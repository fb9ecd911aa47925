"""Starting and ending the translator's process."""

import os
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from hwcount.errors import SourceUnavailable
from hwcount.kernel.process.limits import allowed_bytes
from hwcount.kernel.process.procfs import path_for_others
from hwcount.kernel.shared.translator_channel import CHANNEL_BYTES, Channel, new_channel_file


def _start_server(channel_file: int, cleanup: ExitStack) -> None:
    # It must import this very hwcount, however this process found it.
    search_path = [str(Path(__file__).parents[2]), *sys.path]
    arguments = [str(channel_file), str(os.getpid())]
    server = subprocess.Popen(
        [sys.executable, "-S", "-P", "-m", "hwcount.translation.server", *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, search_path))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        pass_fds=[channel_file],
        process_group=0,  # out of reach of Ctrl-C, which the program may handle and survive
    )
    cleanup.enter_context(server)
    cleanup.callback(server.kill)
    if not (server.stdout and server.stdout.readline()):
        raise SourceUnavailable("the translator did not start; --source emulated does without it")


def start_translator(arena_path: str, cleanup: ExitStack) -> tuple[Channel, str]:
    """Returns the channel of a translator that is ready, and the path by which programs open it."""
    allowed_bytes(CHANNEL_BYTES, CHANNEL_BYTES, "the translated source")
    file = new_channel_file()
    cleanup.callback(os.close, file)
    channel = cleanup.enter_context(closing(Channel(file)))
    channel.name_arena(arena_path)
    _start_server(file, cleanup)
    return channel, path_for_others(file)

"""Starting and ending the translator's process."""

import fcntl
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from hwcount.errors import SourceUnavailable
from hwcount.kernel.process.limits import allowed_bytes
from hwcount.kernel.process.procfs import path_for_others
from hwcount.kernel.shared.translator_channel import CHANNEL_BYTES, Channel, new_channel_file

_SERVER = "hwcount.translation.server"
_DID_NOT_START = "the translator did not start"


def _launch_server(channel_file: int, *options: str, **popen: Any) -> subprocess.Popen[bytes]:
    """The server ends when its standard input does."""
    # It must import this very hwcount, however this process found it.
    search_path = [
        str(Path(__file__).parents[2]),
        *(entry for entry in sys.path if isinstance(entry, str)),
    ]
    module = ["-S", "-P", "-m", _SERVER]
    return subprocess.Popen(
        [sys.executable, *module, str(channel_file), *options],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, search_path))},
        stdout=subprocess.PIPE,
        pass_fds=[channel_file],
        **popen,
    )


def _is_ready(server: subprocess.Popen[bytes]) -> bool:
    return bool(server.stdout and server.stdout.readline())


def _above_standard_streams(descriptor: int) -> int:
    """A program may have closed those, and expect its next file to take their place."""
    try:
        return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3)
    finally:
        os.close(descriptor)


def _new_channel(cleanup: ExitStack) -> int:
    allowed_bytes(CHANNEL_BYTES, CHANNEL_BYTES, "the translator")
    file = _above_standard_streams(new_channel_file())
    cleanup.callback(os.close, file)
    return file


def start_translator(results_path: str, cleanup: ExitStack, *options: str) -> tuple[Channel, str]:
    """Returns the channel of a translator that is ready, and the path by which programs open it.

    `options` are those of hwcount.translation.server.
    """
    file = _new_channel(cleanup)
    channel = cleanup.enter_context(closing(Channel(file)))
    channel.name_results(results_path)
    # Its own group keeps it out of reach of Ctrl-C, which the program may handle and survive.
    server = cleanup.enter_context(
        _launch_server(file, *options, stdin=subprocess.PIPE, process_group=0)
    )
    cleanup.callback(server.kill)
    if not _is_ready(server):
        raise SourceUnavailable(_DID_NOT_START)
    return channel, path_for_others(file)


def start_lasting_translator(attach: Callable[[int], None]) -> None:
    """Starts a translator for this process and its forks, and gives `attach` the channel's file.

    It lasts as long as they do. It is not a child, since the program may wait for all of those.
    """
    with ExitStack() as cleanup, ExitStack() as on_failure:
        file = _new_channel(cleanup)
        watched, lifeline = map(_above_standard_streams, os.pipe())
        cleanup.callback(os.close, watched)
        on_failure.callback(os.close, lifeline)
        streams = {"stdin": watched, "stderr": subprocess.DEVNULL}
        with _launch_server(file, "detach", start_new_session=True, **streams) as server:
            if not _is_ready(server):
                raise SourceUnavailable(
                    f"{_DID_NOT_START}. It runs as {sys.executable} -m {_SERVER}"
                )
        attach(file)
        on_failure.pop_all()

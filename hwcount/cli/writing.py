"""Where results go."""

import argparse
import json
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

from hwcount import launchers
from hwcount.errors import OutputError, UsageError
from hwcount.outputs import check_writable, replacing

STANDARD_OUTPUT = "-"
_FILE_OPTIONS = ("output", "json", "html", "junit")


def check_outputs(arguments: argparse.Namespace, *inputs: Path) -> None:
    """Before the work, so that none of it is lost."""
    taken = {path.resolve(): f"the recording {path}" for path in inputs}
    for option in _FILE_OPTIONS:
        if (given := getattr(arguments, option, None)) not in (None, STANDARD_OUTPUT):
            check_writable(path := Path(str(given)))
            if path.resolve() in taken and not path.is_char_device():
                raise UsageError(f"--{option} would overwrite {taken[path.resolve()]}")
            taken[path.resolve()] = f"the recording {path}" if option == "output" else f"--{option}"


def write_text(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"cannot write the report: {error.strerror}") from error


def write_file(text: str, destination: str) -> None:
    if destination == STANDARD_OUTPUT:
        write_text(text, sys.stdout)
    else:
        with replacing(Path(destination)) as file:
            file.write(f"{text}\n".encode(errors="replace"))


def write_json(document: Callable[[], Any], destination: str | None) -> None:
    if destination is not None:
        write_file(json.dumps(document(), indent=1), destination)


def write_result(text: str, document: Callable[[], Any], arguments: argparse.Namespace) -> None:
    """The text goes to standard output, unless the JSON does."""
    write_json(document, arguments.json)
    if arguments.json != STANDARD_OUTPUT:
        write_text(text, sys.stdout)


def save(write: Callable[[Path], None], path: Path | None) -> None:
    if path:
        write(path)
        again = f"hwcount report {shlex.quote(str(path))}"
        if launchers.job_size() == 1:
            write_text(f"\nSaved. To see this again: {again}", sys.stderr)

"""Where results go."""

import argparse
import json
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO, TypeVar, cast

from hwcount._util import launchers
from hwcount._util.file_kinds import FileKind
from hwcount._util.outputs import (
    check_writable,
    kind_at_risk,
    may_be_input,
    replacing,
)
from hwcount.cli.options import command_of
from hwcount.errors import OutputError, UsageError
from hwcount.storage.baseline_file import check_for_adding

Result = TypeVar("Result")
STANDARD_OUTPUT = "-"
_FILE_OPTIONS = {
    "output": "-o",
    "json": "--json",
    "html": "--html",
    "patch": "--patch",
    "folded": "--folded",
    "junit": "--junit",
    "markdown": "--markdown",
    "write_baseline": "--write-baseline",
}
# Scripts may rely on these being printed one after another.
_MAY_SHARE_OUTPUT = {"-o", "--json", "--html", "--patch", "--folded", "--junit"}


def _files_in_use(arguments: argparse.Namespace, inputs: Sequence[Path]) -> dict[str, str]:
    """Returns the files that this run reads, each with the words for its role."""
    files = dict.fromkeys(map(str, inputs), "one of the inputs")
    if hasattr(arguments, "table"):
        tables = [*arguments.table, *os.environ.get("HWCOUNT_EVENTS", "").split(os.pathsep)]
        files |= dict.fromkeys(tables, "an event table in use")
    if baseline := getattr(arguments, "baseline", None):
        files[baseline] = "the baseline"
    if command := _command(arguments):
        files[shutil.which(command[0]) or command[0]] = "the command to be run"
    return files


def _command(arguments: argparse.Namespace) -> list[str]:
    if not hasattr(arguments, "command"):
        return []
    return command_of(arguments) or []


def _is_same_file(path: Path, other: str) -> bool:
    with suppress(OSError):
        return path.is_file() and path.samefile(other)
    return False


def _objection(
    path: Path, written: FileKind, arguments: argparse.Namespace, inputs: Sequence[Path]
) -> str | None:
    for other, role in _files_in_use(arguments, inputs).items():
        if _is_same_file(path, other):
            return f"is {role}"
    if kind := kind_at_risk(path, written):
        return f"seems to be {kind}"
    # As in `sh job` or `./a.out settings.json`: nothing else shows that this is no output.
    is_argument = any(_is_same_file(path, word) for word in _command(arguments))
    if is_argument and may_be_input(path):
        return "is given to the command to be run"
    return None


def check_outputs(arguments: argparse.Namespace, *inputs: Path) -> None:
    """Refuses outputs that are unwritable or would destroy a file. Call it before the work."""
    printed = [
        flag
        for name, flag in _FILE_OPTIONS.items()
        if getattr(arguments, name, None) == STANDARD_OUTPUT
    ]
    if len(printed) > 1 and not set(printed) <= _MAY_SHARE_OUTPUT:
        raise UsageError(f"{printed[0]} and {printed[1]} cannot both take standard output")
    taken: dict[Path, str] = {}
    for option, flag in _FILE_OPTIONS.items():
        given = getattr(arguments, option, None)
        if given in (None, STANDARD_OUTPUT):
            continue
        path = Path(str(given))
        written = FileKind.REPORT
        if option == "output":
            written = getattr(arguments, "output_kind", FileKind.RECORDING)
        check_writable(path)
        if option == "write_baseline":  # it is added to, so it need only be a baseline
            check_for_adding(path)
        elif objection := _objection(path, written, arguments, inputs):
            raise UsageError(
                f"{flag} would overwrite {path}, which {objection}.\n"
                f"{flag} took that file as its value: put the name of the file to write after it."
            )
        if path.resolve() in taken and not path.is_char_device():
            raise UsageError(f"{flag} would overwrite {path}, which {taken[path.resolve()]} writes")
        taken[path.resolve()] = flag


@contextmanager
def _report_errors_explained() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"cannot write the report: {error.strerror}") from error


def write_text(text: str, stream: TextIO) -> None:
    with _report_errors_explained():
        print(text, file=stream, flush=True)


def write_file(text: str, destination: str) -> None:
    if destination == STANDARD_OUTPUT:
        write_text(text, sys.stdout)
    else:
        with replacing(Path(destination)) as file:
            file.write(f"{text}\n".encode(errors="replace"))


def write_bytes(content: bytes, destination: str) -> None:
    if destination != STANDARD_OUTPUT:
        with replacing(Path(destination)) as file:
            file.write(content)
        return
    with _report_errors_explained():
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()


def write_json(document: Callable[[], Any], destination: str | None) -> None:
    if destination is not None:
        write_file(json.dumps(document(), indent=1), destination)


def write_result(text: str, document: Callable[[], Any], arguments: argparse.Namespace) -> None:
    """Writes the JSON if it is wanted, and the text unless the JSON took standard output."""
    write_json(document, arguments.json)
    if arguments.json != STANDARD_OUTPUT:
        write_text(text, sys.stdout)


def result_of(measure: Callable[[], Result], later: ExitStack, output: Path | None) -> Result:
    """Returns the result of `measure`, which also saves it to `output`.

    Whether the saving worked is told when `later` closes, after the other outputs are written.
    """
    try:
        result = measure()
    except OutputError as error:
        if error.result is None:
            raise
        later.callback(_raise, error)
        return cast(Result, error.result)
    if output and launchers.job_size() == 1:
        again = f"hwcount report {shlex.quote(str(output))}"
        later.callback(write_text, f"\nSaved. To see this again: {again}", sys.stderr)
    return result


def _raise(error: OutputError) -> None:
    raise error

"""The report options that `sharing` and `report` have in common."""

import argparse
import json
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from hwcount.cli.statuses import FAILED_CHECK
from hwcount.defaults import MIN_SHARE
from hwcount.errors import OutputError, UsageError
from hwcount.outputs import check_writable, replacing

if TYPE_CHECKING:
    from hwcount import Profile

STANDARD_OUTPUT = "-"
_CHECKS = ("false", "true", "inconclusive")
_WIDTH_IN_FILES = 120


def _checks(text: str) -> set[str]:
    checks = {word.strip().removesuffix("_sharing") for word in text.split(",")}
    if unknown := checks.difference(_CHECKS):
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(_CHECKS)}")
    return checks


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("report options").add_argument
    add("--json", metavar="FILE", help="also write the report as JSON; - is standard output")
    add(
        "--min-share",
        type=float,
        default=MIN_SHARE,
        metavar="X",
        help="leave out findings with less than this part of the samples (default: %(default)s)",
    )
    add("--line-size", type=int, metavar="N", help="bytes in a cache line (default: the machine's)")
    add("--no-source-text", action="store_true", help="quote and save no source code")
    add(
        "--fail-on",
        type=_checks,
        default=set(),
        metavar="VERDICTS",
        help=f"exit with status 1 on these: {','.join(_CHECKS)}",
    )


def options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("min_share", "line_size", "no_source_text")}


def check_outputs(arguments: argparse.Namespace, recording: Path | None) -> None:
    if arguments.json not in (None, STANDARD_OUTPUT):
        check_writable(path := Path(arguments.json))
        if recording and recording.resolve() == path.resolve():
            raise UsageError(f"--json would overwrite the recording {recording}")


def print_report(profile: "Profile", stream: TextIO) -> None:
    from rich.console import Console

    if stream.isatty():
        Console(file=stream).print(profile)
    else:
        _write(
            profile.to_text(shutil.get_terminal_size((_WIDTH_IN_FILES, 0)).columns) + "\n", stream
        )


def _write(text: str, stream: TextIO) -> None:
    try:
        encoding = stream.encoding or "utf-8"
        print(text.encode(encoding, "replace").decode(encoding), end="", file=stream, flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"cannot write the report: {error.strerror}") from error


def write_json(profile: "Profile", destination: str | None) -> None:
    if destination is None:
        return
    text = json.dumps(profile.to_dict(), indent=1) + "\n"
    if destination == STANDARD_OUTPUT:
        _write(text, sys.stdout)
    else:
        with replacing(Path(destination)) as file:
            file.write(text.encode())


def checked_status(profile: "Profile", arguments: argparse.Namespace) -> int:
    return FAILED_CHECK if profile.verdict.removesuffix("_sharing") in arguments.fail_on else 0

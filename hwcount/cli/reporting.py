"""The report options that `sharing` and `report` have in common."""

import argparse
import shutil
from typing import TYPE_CHECKING, Any, TextIO

from hwcount.cli.options import declare_json
from hwcount.cli.statuses import FAILED_CHECK
from hwcount.cli.writing import write_text
from hwcount.defaults import MIN_SHARE

if TYPE_CHECKING:
    from hwcount import Profile

_CHECKS = ("false", "true", "inconclusive")
_WIDTH_IN_FILES = 120


def _checks(text: str) -> set[str]:
    checks = {word.strip().removesuffix("_sharing") for word in text.split(",")}
    if unknown := checks.difference(_CHECKS):
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(_CHECKS)}")
    return checks


def declare(parser: argparse.ArgumentParser) -> None:
    declare_json(group := parser.add_argument_group("report options"))
    add = group.add_argument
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


def print_report(profile: "Profile", stream: TextIO) -> None:
    from rich.console import Console

    if stream.isatty():
        Console(file=stream).print(profile)
    else:
        write_text(profile.to_text(shutil.get_terminal_size((_WIDTH_IN_FILES, 0)).columns), stream)


def checked_status(profile: "Profile", arguments: argparse.Namespace) -> int:
    return FAILED_CHECK if profile.verdict.removesuffix("_sharing") in arguments.fail_on else 0

"""Compare two recordings, and say what is fixed, new, better or worse."""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path

import hwcount
from hwcount.cli import reporting, writing
from hwcount.cli.options import declare_json
from hwcount.cli.progress_line import ProgressLine
from hwcount.cli.statuses import FAILED_CHECK
from hwcount.defaults import MIN_SHARE, TOLERANCE

_CHANGES = ("new", "worse", "unknown", "fixed", "better", "same")


def _changes(text: str) -> set[str]:
    changes = {word.strip() for word in text.split(",")}
    if unknown := changes.difference(_CHANGES):
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(_CHANGES)}")
    return changes


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("before", type=Path, metavar="BEFORE.hwc", help="the earlier run")
    add("after", type=Path, metavar="AFTER.hwc", help="the later run")
    declare_json(parser)
    add("--html", metavar="FILE", help="also write a page that needs no network")
    add("--markdown", metavar="FILE", help="also write Markdown for a pull request")
    add(
        "--fail-on",
        type=_changes,
        default=set(),
        metavar="CHANGES",
        help="exit with status 1 on these, such as new,worse or new,worse,unknown",
    )
    add(
        "--tolerance",
        type=float,
        default=TOLERANCE,
        metavar="X",
        help="a change of up to this part is none (default: %(default)s)",
    )
    add("--baseline", metavar="FILE.toml", help="accept the findings that this file lists")
    add(
        "--min-share",
        type=float,
        default=MIN_SHARE,
        metavar="X",
        help="leave out findings with less than this share in both runs (default: %(default)s)",
    )
    add("--line-size", type=int, metavar="N", help="bytes in a cache line (default: the machine's)")


def run(arguments: argparse.Namespace) -> int:
    writing.check_outputs(arguments, arguments.before, arguments.after)
    with ProgressLine() as progress:
        diff = hwcount.diff(
            arguments.before,
            arguments.after,
            tolerance=arguments.tolerance,
            baseline=arguments.baseline,
            min_share=arguments.min_share,
            line_size=arguments.line_size,
            progress=progress,
        )
    # If one output cannot be written, the others still are.
    with ExitStack() as later:
        if arguments.markdown is not None:
            later.callback(writing.write_bytes, diff.to_markdown().encode(), arguments.markdown)
        if arguments.html is not None:
            later.callback(writing.write_file, diff.to_html(), arguments.html)
        later.callback(writing.write_json, diff.to_dict, arguments.json)
        if writing.STANDARD_OUTPUT not in (arguments.json, arguments.html, arguments.markdown):
            reporting.print_report(diff, sys.stdout)
    return FAILED_CHECK if diff.changes & arguments.fail_on else 0

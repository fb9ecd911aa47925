"""Report on a saved recording, or merge those of a job's ranks."""

import argparse
import sys
from functools import partial
from pathlib import Path

import hwcount
from hwcount._util.plain_text import harmless
from hwcount.cli import reporting, writing
from hwcount.cli.progress_line import ProgressLine
from hwcount.cli.statuses import BAD_INPUT


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="a .hwc recording, or a perf.data"
    )
    parser.add_argument(
        "--binaries", metavar="DIR", help="where to look for a perf.data's programs"
    )
    parser.add_argument("--per-thread", action="store_true", help="for counts: a row for each")
    reporting.declare(parser)


def _load(arguments: argparse.Namespace) -> "hwcount.Profile | hwcount.JobProfile | hwcount.Counts":
    narrow = partial(reporting.narrowed, arguments=arguments)
    with ProgressLine() as progress:
        options = {"binaries": arguments.binaries, "progress": progress}
        options |= reporting.options(arguments)
        if len(arguments.files) > 1:
            return hwcount.merge(arguments.files, narrow=narrow, **options)
        result = hwcount.load(arguments.files[0], **options)
        if isinstance(result, hwcount.Counts):
            return result
        return narrow(result)


def run(arguments: argparse.Namespace) -> int:
    writing.check_outputs(arguments, *arguments.files)
    result = _load(arguments)
    status = 0
    if isinstance(result, hwcount.Counts):
        reporting.refuse_for_counts(arguments)
        text = result.to_text(arguments.per_thread, arguments.by)
        writing.write_result(text, partial(result.to_dict, arguments.by), arguments)
    else:
        stdout_is_taken = writing.STANDARD_OUTPUT in (
            arguments.json,
            arguments.html,
            arguments.patch,
            arguments.folded,
            arguments.write_baseline,
        )
        status = reporting.report(result, arguments, None if stdout_is_taken else sys.stdout)
    unreadable_ranks = getattr(result, "unreadable", {})
    for reason in unreadable_ranks.values():
        writing.write_text(f"hwcount: {harmless(reason)}", sys.stderr)
    return BAD_INPUT if unreadable_ranks else status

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


def run(arguments: argparse.Namespace) -> int:
    writing.check_outputs(arguments, *arguments.files)
    narrow = partial(reporting.narrowed, arguments=arguments)
    result: hwcount.Profile | hwcount.JobProfile | hwcount.Counts
    with ProgressLine() as progress:
        options = {"binaries": arguments.binaries, "progress": progress}
        options |= reporting.options(arguments)
        if len(arguments.files) > 1:
            result = hwcount.merge(arguments.files, narrow=narrow, **options)
        elif not isinstance(result := hwcount.load(arguments.files[0], **options), hwcount.Counts):
            result = narrow(result)
    if isinstance(result, hwcount.Counts):
        reporting.refuse_for_counts(arguments)
        writing.write_result(result.to_text(arguments.per_thread), result.to_dict, arguments)
        status = 0
    else:
        taken = writing.STANDARD_OUTPUT in (arguments.json, arguments.html)
        status = reporting.report(result, arguments, None if taken else sys.stdout)
    for reason in (unreadable := getattr(result, "unreadable", {})).values():
        writing.write_text(f"hwcount: {harmless(reason)}", sys.stderr)
    return BAD_INPUT if unreadable else status

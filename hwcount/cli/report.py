"""Report on a saved recording."""

import argparse
import sys
from pathlib import Path

import hwcount
from hwcount.cli import reporting, writing
from hwcount.cli.progress_line import ProgressLine


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a .hwc recording, or a perf.data")
    parser.add_argument(
        "--binaries", metavar="DIR", help="where to look for a perf.data's programs"
    )
    parser.add_argument("--per-thread", action="store_true", help="for counts: a row for each")
    reporting.declare(parser)


def run(arguments: argparse.Namespace) -> int:
    writing.check_outputs(arguments, arguments.file)
    with ProgressLine() as progress:
        result = hwcount.load(
            arguments.file,
            binaries=arguments.binaries,
            progress=progress,
            **reporting.options(arguments),
        )
    if isinstance(result, hwcount.Counts):
        writing.write_result(result.to_text(arguments.per_thread), result.to_dict, arguments)
        return 0
    taken = writing.STANDARD_OUTPUT in (arguments.json, arguments.html)
    return reporting.report(result, arguments, None if taken else sys.stdout)

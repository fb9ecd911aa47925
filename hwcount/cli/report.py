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
    writing.write_json(result.to_dict, arguments.json)
    if arguments.json != writing.STANDARD_OUTPUT:
        reporting.print_report(result, sys.stdout)
    return reporting.checked_status(result, arguments)

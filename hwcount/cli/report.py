"""Report on a saved recording."""

import argparse
import sys
from pathlib import Path

import hwcount
from hwcount.cli import reporting
from hwcount.cli.progress_line import ProgressLine


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="from `hwcount sharing -o`")
    reporting.declare(parser)


def run(arguments: argparse.Namespace) -> int:
    reporting.check_outputs(arguments, arguments.file)
    with ProgressLine() as progress:
        profile = hwcount.load(arguments.file, progress=progress, **reporting.options(arguments))
    reporting.write_json(profile, arguments.json)
    if arguments.json != reporting.STANDARD_OUTPUT:
        reporting.print_report(profile, sys.stdout)
    return reporting.checked_status(profile, arguments)

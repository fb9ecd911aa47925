"""Print what to build with, for hwcount_begin and hwcount_end."""

import argparse
import shlex

from hwcount.include import build_flags


def declare(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "For example: gcc $(hwcount flags) app.c"
    parser.add_argument(
        "--fortran", action="store_true", help="name the module's source too; put it before yours"
    )


def run(arguments: argparse.Namespace) -> int:
    print(shlex.join(build_flags(arguments.fortran)))
    return 0

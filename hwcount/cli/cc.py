"""Compile and link for the exact source. It can stand as CC: make CC="hwcount cc gcc"."""

import argparse
import os

import hwcount
from hwcount.cli.statuses import OWN_FAILURE


def declare(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(failure=OWN_FAILURE)
    parser.add_argument("compiler", metavar="COMPILER", help="gcc, g++, gfortran, clang or clang++")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, metavar="ARGS", help="its own")


def run(arguments: argparse.Namespace) -> int:
    from hwcount.cache_model.compiler import compile_command
    from hwcount.kernel.process.child import restore_signals

    command = compile_command(arguments.compiler, arguments.arguments)
    restore_signals()
    try:
        os.execv(command[0], command)
    except OSError as error:
        raise hwcount.CommandNotRunnable(f"cannot run {command[0]}: {error.strerror}") from error

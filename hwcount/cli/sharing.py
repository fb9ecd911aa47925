"""Run a command, or watch a process, and report its false and true sharing."""

import argparse
import os
import re
import shlex
import sys
from contextlib import ExitStack
from pathlib import Path

import hwcount
from hwcount.cli import reporting
from hwcount.cli.progress_line import ProgressLine
from hwcount.cli.statuses import OWN_FAILURE
from hwcount.defaults import FREQUENCY, SOURCES
from hwcount.outputs import check_writable

_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")


def _output_path(pattern: str) -> Path:
    rank = next(filter(None, map(os.environ.get, _RANK_VARIABLES)), "0")
    values = {"%r": rank, "%h": os.uname().nodename, "%%": "%"}
    return Path(re.sub("%[rh%]", lambda found: values[found[0]], pattern))


def declare(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] (-- COMMAND... | -p PID [--duration SECONDS])"
    parser.set_defaults(failure=OWN_FAILURE)
    add = parser.add_argument
    add("command", nargs=argparse.REMAINDER, help="the program to run, and its arguments")
    add("-p", "--pid", type=int, help="watch this running process instead")
    add("--duration", type=float, metavar="SECONDS", help="with -p: stop after this long")
    add(
        "-o",
        "--output",
        type=_output_path,
        metavar="RUN.hwc",
        help="save a recording; %%r is the MPI rank and %%h the host",
    )
    add("--source", choices=SOURCES, default="auto", help="how to get data addresses")
    add(
        "--frequency",
        type=int,
        default=FREQUENCY,
        metavar="HZ",
        help="samples a second of each thread's CPU time (default: %(default)s)",
    )
    reporting.declare(parser)


def _save(profile: "hwcount.Profile", path: Path | None) -> None:
    if path:
        with ProgressLine() as progress:
            progress("Saving the recording", None)
            profile.save(path)
        print(
            f"\nSaved. To see this again: hwcount report {shlex.quote(str(path))}", file=sys.stderr
        )


def run(arguments: argparse.Namespace) -> int:
    if arguments.output:
        check_writable(arguments.output)
    reporting.check_outputs(arguments, arguments.output)
    command = arguments.command[arguments.command[:1] == ["--"] :]
    with ProgressLine() as progress:
        profile = hwcount.sharing(
            command or None,
            pid=arguments.pid,
            duration=arguments.duration,
            source=arguments.source,
            frequency=arguments.frequency,
            progress=progress,
            **reporting.options(arguments),
        )
    # If one of the three cannot be written, the others still are.
    with ExitStack() as later:
        later.callback(reporting.write_json, profile, arguments.json)
        later.callback(_save, profile, arguments.output)
        reporting.print_report(profile, sys.stderr)
    return profile.status or reporting.checked_status(profile, arguments)

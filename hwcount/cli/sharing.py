"""Run a command, or watch a process, and report its false and true sharing."""

import argparse
import sys
from contextlib import ExitStack
from functools import partial

import hwcount
from hwcount._util import launchers
from hwcount.cli import options, reporting, writing
from hwcount.cli.progress_line import ProgressLine
from hwcount.cli.stopping import stop_explained
from hwcount.defaults import SOURCES
from hwcount.kernel.process.targets import check_target


def declare(parser: argparse.ArgumentParser) -> None:
    options.declare_target(parser)
    add = parser.add_argument
    add("--source", choices=SOURCES, default="auto", help="how to get data addresses")
    add(
        "--frequency",
        type=int,
        metavar="HZ",
        help="samples a second of each thread's CPU time (default: 997; hardware 4000)",
    )
    add(
        "--min-latency",
        type=int,
        metavar="CYCLES",
        help="PEBS and SPE: skip quicker loads (default: 30)",
    )
    add("--cache", metavar="SIZE,WAYS", help="exact: also model this cache, such as 32K,8, or host")
    add(
        "--confirm",
        action="store_true",
        help="run it up to six times more, to measure what a fix is worth",
    )
    reporting.declare(parser)


def _measure(arguments: argparse.Namespace) -> "hwcount.Profile":
    with ProgressLine() as progress:
        return hwcount.sharing(
            options.command_of(arguments),
            pid=arguments.pid,
            duration=arguments.duration,
            source=arguments.source,
            frequency=arguments.frequency,
            min_latency=arguments.min_latency,
            cache=arguments.cache,
            confirm=arguments.confirm,
            output=arguments.output,
            progress=progress,
            **reporting.options(arguments),
        )


def run(arguments: argparse.Namespace) -> int:
    check_target(options.command_of(arguments), arguments.pid, arguments.duration)
    options.place_reports(arguments)
    writing.check_outputs(arguments)
    with stop_explained(arguments.output), ExitStack() as later:
        profile = writing.result_of(partial(_measure, arguments), later, arguments.output)
        # Many ranks' whole reports would bury each other; `hwcount report` merges them.
        verdict_only = launchers.job_size() > 1 and arguments.output
        if verdict_only:
            verdict = profile.verdict.replace("_", " ")
            writing.write_text(f"hwcount: rank {launchers.rank()}: {verdict}", sys.stderr)
        filtered = reporting.narrowed(profile, arguments)
        report_status = reporting.report(filtered, arguments, None if verdict_only else sys.stderr)
    return profile.status or report_status

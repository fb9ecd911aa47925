"""Count events in a command or a process, with its children."""

import argparse
import sys
from contextlib import ExitStack
from functools import partial

import hwcount
from hwcount.cli import options, writing
from hwcount.cli.stopping import stop_explained
from hwcount.defaults import COUNT_PLACES, COUNT_SOURCES


def declare(parser: argparse.ArgumentParser) -> None:
    options.declare_target(parser)
    add = parser.add_argument
    add(
        "-e",
        "--events",
        type=options.event_names,
        action="extend",
        default=[],
        metavar="A,B",
        help="what to count (default: a useful set); `hwcount events` lists them",
    )
    add("--per-thread", action="store_true", help="add a row for each thread")
    add("--kernel", action="store_true", help="count kernel mode too")
    add(
        "--missing",
        choices=("raise", "skip"),
        default="raise",
        help="skip: run even if an event cannot be counted, and report it as missing",
    )
    add(
        "--source",
        choices=COUNT_SOURCES,
        help="model: count without a PMU, in a slowed run; auto: do so only if the PMU cannot "
        "count every event (default: hardware, or HWCOUNT_COUNT_SOURCE)",
    )
    add(
        "--cache",
        metavar="SIZE,WAYS[:SIZE,WAYS]",
        help="the model's L1 and L2 caches, or `host` (default: 32K,8:1M,16)",
    )
    add("--by", choices=COUNT_PLACES, help="say where the model's counts fall")
    options.declare_json(parser)
    options.declare_tables(parser)


def _measure(arguments: argparse.Namespace) -> "hwcount.Counts":
    keywords = ["events", "pid", "duration", "per_thread", "kernel", "missing", "output"]
    keywords += ["source", "cache", "by"]
    try:
        return hwcount.stat(
            options.command_of(arguments), **{name: getattr(arguments, name) for name in keywords}
        )
    except hwcount.EventUnavailable as error:
        if len(arguments.events) <= 1:
            raise
        hint = "To count the other events all the same, add --missing skip."
        raise hwcount.EventUnavailable(f"{error}\n{hint}") from error


def run(arguments: argparse.Namespace) -> int:
    options.place_reports(arguments)
    writing.check_outputs(arguments)
    options.load_tables(arguments)
    # If one of the three cannot be written, the others still are.
    with stop_explained(arguments.output), ExitStack() as later:
        counts = writing.result_of(partial(_measure, arguments), later, arguments.output)
        later.callback(writing.write_json, counts.to_dict, arguments.json)
        writing.write_text(counts.to_text(arguments.per_thread), sys.stderr)
    return counts.status or 0

"""Options that several verbs take."""

import argparse
import os
import re
import sys
from pathlib import Path

import hwcount
from hwcount._util import launchers
from hwcount.cli.statuses import OWN_FAILURE


def output_path(pattern: str) -> Path:
    values = {"%r": str(launchers.rank() or 0), "%h": os.uname().nodename, "%%": "%"}
    if launchers.job_size() > 1 and not re.search("%[rh]", pattern):
        sys.stderr.write(f"hwcount: other ranks may overwrite {pattern}; %r is the rank\n")
    return Path(re.sub("%[rh%]", lambda found: values[found[0]], pattern))


def place_reports(arguments: argparse.Namespace) -> None:
    """Fills in %r and %h in the names of a rank's reports, as in that of its recording."""
    for name in ("json", "html", "patch", "folded", "write_baseline"):
        pattern = getattr(arguments, name, None)
        if pattern is not None and pattern != "-":
            setattr(arguments, name, str(output_path(pattern)))


def declare_target(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] (-- COMMAND... | -p PID [--duration SECONDS])"
    parser.set_defaults(failure=OWN_FAILURE)
    add = parser.add_argument
    add("command", nargs=argparse.REMAINDER, help="the program to run, and its arguments")
    add("-p", "--pid", type=int, help="watch this running process instead")
    add("--duration", type=float, metavar="SECONDS", help="with -p: stop after this long")
    saving = "save a recording; %%r is the MPI rank and %%h the host"
    add("-o", "--output", type=output_path, metavar="RUN.hwc", help=saving)


def command_of(arguments: argparse.Namespace) -> list[str] | None:
    words: list[str] = arguments.command
    if words and words[0] == "--":
        words = words[1:]
    return words or None


def declare_json(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--json", metavar="FILE", help="also write JSON; - is standard output")


def declare_tables(parser: argparse.ArgumentParser) -> None:
    more = "add a table of your own events, as HWCOUNT_EVENTS does"
    parser.add_argument("--table", action="append", default=[], metavar="FILE", help=more)


def load_tables(arguments: argparse.Namespace) -> None:
    for path in arguments.table:
        hwcount.load_events(path)


def event_names(text: str) -> list[str]:
    """Returns the names in a list with commas. A comma within pmu/terms/ is part of the name."""
    names = [name.strip() for name in re.findall(r"(?:[^,/]|/[^/]*/|/)+", text)]
    if not any(names):
        raise argparse.ArgumentTypeError("it needs the name of an event")
    return list(filter(None, names))

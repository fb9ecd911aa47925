"""Check the presets and sharing sources on OpenMP kernels, or run your own OpenMP tests."""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from hwcount._util.file_kinds import FileKind
from hwcount.cli import options, writing
from hwcount.cli.progress_line import ProgressLine
from hwcount.cli.statuses import FAILED_CHECK
from hwcount.errors import UsageError

if TYPE_CHECKING:
    from hwcount.suite.results import SuiteReport
    from hwcount.suite.settings import CountSource, Settings

_SOURCES = ("hardware", "timer", "signal", "compiled", "translated", "emulated")
_KERNEL_REPEATS, _TEST_REPEATS = 5, 3


def _thread_counts(text: str) -> list[int]:
    try:
        return [int(count) for count in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"it takes numbers such as 1,2,4, not {text!r}") from None


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _source_names(text: str) -> list[str]:
    names = [] if text == "none" else list(dict.fromkeys(_names(text)))
    known = ("auto", *_SOURCES, "model")
    if not set(names) <= set(known):
        raise argparse.ArgumentTypeError(f"it takes none, or some of {', '.join(known)}")
    return names


def declare(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="your own C, C++ or Fortran sources, executables, or folders of them",
    )
    add(
        "--threads",
        type=_thread_counts,
        metavar="1,2,4",
        help="default: powers of two, up to the CPUs",
    )
    add(
        "-k",
        "--kernels",
        type=_names,
        action="extend",
        default=[],
        metavar="A,B",
        help="run only these kernels",
    )
    add("--list", action="store_true", help="show the kernels and what is expected of each")
    add(
        "--repeats",
        type=int,
        metavar="N",
        help=f"default: {_KERNEL_REPEATS}, or {_TEST_REPEATS} for your own tests",
    )
    add(
        "--timeout",
        type=float,
        default=60,
        metavar="SECONDS",
        help="for each run (default: %(default)s)",
    )
    add(
        "--source",
        type=_source_names,
        metavar="A,B",
        help="sharing sources, or none (default: all, or auto for your own tests); "
        "model among them means --count-source model",
    )
    add(
        "--count-source",
        choices=("hardware", "model"),
        help="model: take the presets that the model has from a further, untimed run "
        "(default: model only if there is no PMU)",
    )
    add(
        "-e",
        "--events",
        type=options.event_names,
        action="extend",
        default=[],
        metavar="A,B",
        help="count these too",
    )
    add("-o", "--output", metavar="TABLE.toml", help="save the better mapping as an event table")
    parser.set_defaults(output_kind=FileKind.TABLE)
    options.declare_json(parser)
    add("--junit", metavar="FILE", help="also write JUnit XML; - is standard output")
    options.declare_tables(parser)


def _count_source(arguments: argparse.Namespace) -> "CountSource":
    from hwcount.suite.modelling import usual_count_source

    if "model" not in (arguments.source or ()):
        return arguments.count_source or usual_count_source()
    if arguments.count_source == "hardware":
        raise UsageError("--source model and --count-source hardware contradict each other")
    return "model"


def _settings(arguments: argparse.Namespace) -> "Settings":
    from hwcount.events.names import resolve
    from hwcount.suite.placement import usual_thread_counts
    from hwcount.suite.settings import Settings

    repeats = _TEST_REPEATS if arguments.paths else _KERNEL_REPEATS
    sources = ("auto",) if arguments.paths else _SOURCES
    if arguments.source is not None:
        sources = tuple(source for source in arguments.source if source != "model")
    return Settings(
        arguments.threads or usual_thread_counts(),
        repeats if arguments.repeats is None else arguments.repeats,
        arguments.timeout,
        sources,
        [resolve(event).name for event in arguments.events],
        _count_source(arguments),
    )


def _write(report: "SuiteReport", arguments: argparse.Namespace) -> None:
    from hwcount.suite.junit import to_junit
    from hwcount.suite.text import to_text

    # If one of them cannot be written, the others still are.
    with ExitStack() as later:
        later.callback(writing.write_json, report.to_dict, arguments.json)
        if arguments.junit is not None:
            later.callback(writing.write_file, to_junit(report), arguments.junit)
        if arguments.output is not None:
            table = report.mapping or "# hwcount suite found no better mapping."
            later.callback(writing.write_file, table, arguments.output)
        if writing.STANDARD_OUTPUT not in (arguments.json, arguments.junit, arguments.output):
            writing.write_text(to_text(report), sys.stdout)


def run(arguments: argparse.Namespace) -> int:
    from hwcount._util.plain_text import aligned
    from hwcount.suite.catalogue import kernels_named

    writing.check_outputs(arguments)  # first, since a slip here also changes what the paths mean
    kernels = kernels_named(arguments.kernels)
    if arguments.paths and (arguments.kernels or arguments.output or arguments.list):
        raise UsageError("--kernels, --list and -o are for the shipped kernels, so give no paths")
    if arguments.list:
        rows = [(kernel.name, kernel.expectation) for kernel in kernels]
        writing.write_text("\n".join(aligned(rows, "<")), sys.stdout)
        return 0
    if [arguments.json, arguments.junit, arguments.output].count(writing.STANDARD_OUTPUT) > 1:
        raise UsageError("only one of --json, --junit and -o can go to standard output")

    from hwcount.suite.built_in import run_kernels
    from hwcount.suite.discovery import find_tests
    from hwcount.suite.own_tests import run_tests

    options.load_tables(arguments)
    settings = _settings(arguments)
    tests, helpers = find_tests(arguments.paths)
    writing.check_outputs(arguments, *tests, *helpers)
    with ProgressLine() as progress:
        if tests:
            report = run_tests(tests, helpers, settings, progress)
        else:
            report = run_kernels(kernels, settings, progress)
    _write(report, arguments)
    return 0 if report.passed else FAILED_CHECK

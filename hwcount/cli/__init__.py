"""The command line. Each verb is a module with `declare` and `run`."""

import argparse
import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

import hwcount
import hwcount._util.log  # so that every verb heeds HWCOUNT_LOG
from hwcount._util.plain_text import harmless
from hwcount.cli import cc, demo, diff, doctor, events, flags, report, sharing, stat, suite
from hwcount.cli.inheritance import restore_locale_variable
from hwcount.cli.statuses import BAD_INPUT, status_of
from hwcount.cli.stopping import signal_behind
from hwcount.kernel.process.child import reclaim_sigchld
from hwcount.kernel.process.limits import explain_shortages

_VERBS = {
    "demo": demo,
    "sharing": sharing,
    "report": report,
    "diff": diff,
    "cc": cc,
    "stat": stat,
    "flags": flags,
    "events": events,
    "doctor": doctor,
    "suite": suite,
}
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_EXAMPLES = """\
examples:
  hwcount sharing -o run.hwc -- ./a.out 8
  hwcount report run.hwc --json -
  hwcount diff before.hwc after.hwc --fail-on new,worse
  hwcount stat -e TOT_INS,L1_DCM -- ./a.out 8"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        failure = self.get_default("failure") or BAD_INPUT
        self.exit(failure, f"{self.prog}: {message}\nTry `{self.prog} --help`.\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="hwcount",
        description="Count CPU events, and find the cache lines that threads fight over.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"hwcount {hwcount.__version__}")
    verbs = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, module in _VERBS.items():
        verb = verbs.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        verb.set_defaults(run=module.run, parser=verb, failure=BAD_INPUT)
        module.declare(verb)
    return parser


@contextmanager
def _rare_collections() -> Iterator[None]:
    """A large run makes millions of lasting objects, which the collector would keep going over."""
    before = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or it would take them apart one by one as Python ends
    try:
        yield
    finally:
        gc.set_threshold(*before)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    parser = _parser()
    arguments, unknown = parser.parse_known_args(argv)
    if unknown:
        getattr(arguments, "parser", parser).error(f"unrecognised arguments: {' '.join(unknown)}")
    if "run" not in arguments:
        parser.print_help()
        return BAD_INPUT
    reclaim_sigchld()
    restore_locale_variable()
    try:
        with explain_shortages(), _rare_collections():
            status: int = arguments.run(arguments)
        return status
    except hwcount.Error as error:
        print(*map(harmless, f"hwcount: {error}".split("\n")), sep="\n", file=sys.stderr)
        return status_of(error, arguments.failure)
    except KeyboardInterrupt as interrupt:
        return 128 + signal_behind(interrupt)
    except BrokenPipeError:
        # Python would otherwise complain again when it flushes the stream at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 128 + signal.SIGPIPE

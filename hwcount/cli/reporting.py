"""The report options that `sharing` and `report` have in common."""

import argparse
import shutil
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from hwcount._util.plain_text import harmless
from hwcount.cli.options import declare_json
from hwcount.cli.statuses import FAILED_CHECK
from hwcount.cli.writing import STANDARD_OUTPUT, write_bytes, write_file, write_json, write_text
from hwcount.defaults import DOMINANT_SHARE, FEW_THREADS, KEYS, MIN_SHARE
from hwcount.errors import UsageError
from hwcount.storage.baseline_file import new_baseline_text

if TYPE_CHECKING:
    from hwcount import Diff, JobProfile, Profile

_CHECKS = ("false", "true", "inconclusive")
_OPTIONS = (
    "baseline",
    "min_share",
    "line_size",
    "no_source_text",
    "slot",
    "few_threads",
    "dominant_share",
)
_FILTERS = ("function", "thread", "object", "address", "cache_line", "region", "time")
_WIDTH_IN_FILES = 120


def _checks(text: str) -> set[str]:
    checks = {word.strip().removesuffix("_sharing") for word in text.split(",")}
    if unknown := checks.difference(_CHECKS):
        raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(_CHECKS)}")
    return checks


def _key(text: str) -> str:
    from hwcount.analysis.explore.grouping import key_named

    try:
        return key_named(text)
    except UsageError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _time(text: str) -> tuple[float, float]:
    with suppress(ValueError):
        start_text, end_text = text.split(",")
        start, end = float(start_text or 0), float(end_text or "inf")
        if 0 <= start < end:
            return start, end
    raise argparse.ArgumentTypeError(f"{text!r} is not a start and a later end, such as 0.5,2")


def _declare_views(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("looking closer").add_argument
    add("--by", type=_key, metavar="KEY", help=f"show totals by {', '.join(KEYS)}")
    add("--annotate", action="store_true", help="show source and disassembly, with counts")
    add("--function", action="append", metavar="F", help="only this function; * and ? match")
    add("--thread", action="append", type=int, metavar="TID", help="only this thread")
    add("--object", action="append", metavar="O", help="only this variable, or FILE:LINE's blocks")
    add("--address", type=lambda text: text.split(","), metavar="A[,END]", help="only these bytes")
    add("--cache-line", metavar="A", help="only the cache line with this address")
    add("--region", action="append", metavar="R", help="only this region that the program marked")
    add("--time", type=_time, metavar="FROM,TO", help="only these seconds of the run")
    add = parser.add_argument_group("the timeline, in the JSON and the page").add_argument
    add("--slot", type=float, metavar="SECONDS", help="a slot's length (default: 1/50 of the run)")
    few = "up to this many threads are a few (default: %(default)s)"
    add("--few-threads", type=int, default=FEW_THREADS, metavar="N", help=few)
    dominant = "a thread with this part of a line's accesses dominates it (default: %(default)s)"
    add("--dominant-share", type=float, default=DOMINANT_SHARE, metavar="X", help=dominant)


def declare(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("report options")
    declare_json(group)
    add = group.add_argument
    add("--html", metavar="FILE", help="also write a page that needs no network")
    add("--patch", metavar="FILE", help="also write the fixes as a diff for `patch -p1`")
    add("--folded", metavar="FILE", help="also write folded stacks for flame-graph tools")
    add(
        "--min-share",
        type=float,
        default=MIN_SHARE,
        metavar="X",
        help="leave out findings with less than this part of the samples (default: %(default)s)",
    )
    add("--line-size", type=int, metavar="N", help="bytes in a cache line (default: the machine's)")
    add("--no-source-text", action="store_true", help="quote and save no source code")
    add(
        "--fail-on",
        type=_checks,
        default=set(),
        metavar="VERDICTS",
        help=f"exit with status 1 on these: {','.join(_CHECKS)}",
    )
    add("--baseline", metavar="FILE.toml", help="accept the findings that this file lists")
    add("--write-baseline", metavar="FILE.toml", help="add this run's findings to such a file")
    _declare_views(parser)


def options(arguments: argparse.Namespace) -> dict[str, Any]:
    found = {name: getattr(arguments, name) for name in _OPTIONS}
    to_write = getattr(arguments, "write_baseline", None)
    if to_write and to_write == arguments.baseline and not Path(to_write).exists():
        found["baseline"] = None  # this run is to make it
    return found


def refuse_for_counts(arguments: argparse.Namespace) -> None:
    for name in (
        "html",
        "patch",
        "folded",
        "annotate",
        "fail_on",
        "baseline",
        "write_baseline",
        *_FILTERS,
    ):
        if getattr(arguments, name):
            flag = name.replace("_", "-")
            raise UsageError(f"--{flag} needs a recording from `hwcount sharing`; this has counts")


def narrowed(profile: "Profile", arguments: argparse.Namespace) -> "Profile":
    return profile.filter(**{name: getattr(arguments, name) for name in _FILTERS})


def _width() -> int:
    return shutil.get_terminal_size((_WIDTH_IN_FILES, 0)).columns


def print_report(profile: "Profile | JobProfile | Diff", stream: TextIO) -> None:
    from rich.console import Console

    if stream.isatty():
        Console(file=stream).print(profile)
    else:
        write_text(profile.to_text(_width()), stream)


def _print_views(
    profile: "Profile | JobProfile", arguments: argparse.Namespace, stream: TextIO
) -> None:
    has_nothing_to_list = profile.not_measured and not profile.findings
    if has_nothing_to_list or not (arguments.by or arguments.annotate):
        print_report(profile, stream)
        return
    parts = [profile.to_text(_width(), brief=True)]
    if arguments.by:
        parts.append(profile.to_table(arguments.by))
    if arguments.annotate:
        parts.append(profile.annotate())
    write_text("\n\n".join(parts), stream)


def _write_patch(profile: "Profile | JobProfile", destination: str) -> None:
    from hwcount.reports.patch import make_patch

    patch = make_patch(profile._summary)
    write_bytes(patch.content, destination)
    for note in patch.notes:
        write_text(f"hwcount: {note}", sys.stderr)


def _write_baseline(profile: "Profile | JobProfile", destination: str) -> None:
    from hwcount.analysis.compare.acceptance import entries_to_add
    from hwcount.analysis.plurals import plural

    if destination == STANDARD_OUTPUT:
        write_bytes(new_baseline_text(entries_to_add(profile.findings, ())).encode(), destination)
        return
    added = profile.write_baseline(destination)
    message = f"hwcount: added {plural(len(added), 'finding')} to {destination}."
    if profile.doubts:
        message += f" This run may have missed others. {profile.doubts[0].message}"
    write_text(harmless(message), sys.stderr)


def report(
    profile: "Profile | JobProfile", arguments: argparse.Namespace, stream: TextIO | None
) -> int:
    """Writes all that the options ask for. Returns the status that --fail-on gives."""
    # If one output cannot be written, the others still are.
    with ExitStack() as later:
        if arguments.write_baseline is not None:
            later.callback(_write_baseline, profile, arguments.write_baseline)
        if arguments.patch is not None:
            later.callback(_write_patch, profile, arguments.patch)
        if arguments.folded is not None:
            later.callback(lambda: write_bytes(profile.to_folded().encode(), arguments.folded))
        if arguments.html is not None:
            later.callback(lambda: write_file(profile.to_html(), arguments.html))
        later.callback(write_json, lambda: profile.to_dict(arguments.by), arguments.json)
        if stream:
            _print_views(profile, arguments, stream)
    verdict = profile._summary.verdict_to_check
    return FAILED_CHECK if verdict.removesuffix("_sharing") in arguments.fail_on else 0

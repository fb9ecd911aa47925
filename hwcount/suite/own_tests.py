"""The suite of the user's own tests."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hwcount._util.build_folders import build_folder
from hwcount._util.plain_text import harmless
from hwcount._util.progress import Progress
from hwcount.counting.counts import Counts
from hwcount.counting.plan import DEFAULT_EVENTS
from hwcount.errors import Error
from hwcount.suite import runs
from hwcount.suite.compilers import BuildFailure, Compiler, language_of
from hwcount.suite.helpers import helpers_of
from hwcount.suite.medians import figures_of
from hwcount.suite.placement import Team, crowding_notes, teams_of
from hwcount.suite.results import Figures, Report, Result, Sharing, add_speedups
from hwcount.suite.settings import Settings
from hwcount.suite.sharing_runs import sharing_of


def _program(test: Path, scratch: Path, instrumented: bool = False) -> str:
    """A source is built afresh in each suite, since what it includes and links may have changed."""
    if not (language := language_of(test)):
        return str(test.absolute())
    program = scratch / ("instrumented" if instrumented else "plain") / test.stem
    if not program.exists():
        program.parent.mkdir(exist_ok=True)
        try:
            Compiler(language).build([test], program, instrumented)
        except BuildFailure:  # alone first, because it may include a helper, or clash with one
            if not (helpers := helpers_of(test)):
                raise
            Compiler(language).build([*helpers, test], program, instrumented)
    return str(program)


def _regions(repeats: Sequence[Counts]) -> dict[str, Figures]:
    """A region's time is that of its slowest thread."""
    found: dict[str, list[tuple[float, Any, Any]]] = {}
    for document in (counts.to_dict() for counts in repeats):
        rows = sorted(document["region_threads"], key=lambda row: row["tid"])
        for region in document["regions"]:
            own = [row for row in rows if row["region"] == region["region"]]
            repeat = (max(r["seconds"] for r in own), region["values"], [r["values"] for r in own])
            found.setdefault(region["region"], []).append(repeat)
    return {name: figures_of(*zip(*own, strict=True)) for name, own in found.items()}


def _sharing(test: Path, scratch: Path, source: str, team: Team, timeout: float) -> Sharing:
    if obstacle := team.obstacle("cores"):
        return Sharing(source, None, reason=f"sharing cannot show here: {obstacle}")
    try:
        program = _program(test, scratch, instrumented=source == "compiled")
    except Error as error:
        return Sharing(source, None, reason=f"`hwcount cc` cannot build it: {error}")
    return sharing_of([program], source, team, timeout)


def _measure(test: Path, scratch: Path, team: Team, settings: Settings, result: Result) -> None:
    command, events, repeats = [_program(test, scratch)], (*DEFAULT_EVENTS, *settings.events), []
    for _ in range(settings.repeats):
        counts, result.output = runs.count(command, events, team, settings.timeout)
        repeats.append(counts)
    result.exit_status, result.regions = 0, _regions(repeats)
    result.figures = figures_of([counts.seconds for counts in repeats], repeats)
    result.missing = dict(repeats[-1].missing)
    if team.threads > 1:
        result.sharing = [
            _sharing(test, scratch, s, team, settings.timeout) for s in settings.sources
        ]


def _sweep(test: Path, teams: Sequence[Team], settings: Settings) -> list[Result]:
    results = [Result(str(test), t.threads, t.numbers, t.oversubscribed, "run") for t in teams]
    with build_folder() as scratch:
        try:
            _program(test, scratch)
        except BuildFailure as failure:
            for result in results:
                result.status, result.reason = "compile_failed", failure.reason
                result.output = failure.output[: runs.KEPT_BYTES]
            return results
        for team, result in zip(teams, results, strict=True):
            began = time.monotonic()
            try:
                _measure(test, scratch, team, settings, result)
            except runs.RunFailure as failure:
                failure.record(result)
            result.elapsed = time.monotonic() - began
    add_speedups(results)
    return results


def run_tests(
    tests: Sequence[Path], helpers: Sequence[Path], settings: Settings, progress: Progress
) -> Report:
    teams = teams_of(settings.threads)
    report = Report(notes=crowding_notes(teams))
    if helpers:
        report.notes.append(f"Not run, having no main program: {', '.join(map(str, helpers))}.")
    for number, test in enumerate(tests):
        progress(f"Running {harmless(test.name)}", number / len(tests))
        report.results += _sweep(test, teams, settings)
    return report

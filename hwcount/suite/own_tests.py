"""The suite of the user's own tests."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hwcount._util.build_folders import build_folder
from hwcount._util.plain_text import harmless
from hwcount._util.progress import Progress
from hwcount.counting.counts import Counts
from hwcount.counting.plan import DEFAULT_EVENTS, DEFAULT_MODELLED_EVENTS
from hwcount.errors import Error
from hwcount.suite import modelling, runs
from hwcount.suite.compilers import BuildFailure, Compiler, language_of
from hwcount.suite.helpers import helpers_of
from hwcount.suite.medians import Values, figures_of
from hwcount.suite.placement import Team, oversubscription_notes, teams_of
from hwcount.suite.results import (
    CaseResult,
    Figures,
    ModelledRun,
    SharingVerdict,
    SuiteReport,
    add_speedups,
)
from hwcount.suite.settings import Settings
from hwcount.suite.sharing_runs import sharing_of


def _build(test: Path, scratch: Path, instrumented: bool = False) -> str:
    """Returns the path of the test's program, which is built if the test is a source.

    It is built afresh in each suite, since what it includes and links may have changed.
    """
    language = language_of(test)
    if not language:
        return str(test.absolute())
    program = scratch / ("instrumented" if instrumented else "plain") / test.stem
    if not program.exists():
        program.parent.mkdir(exist_ok=True)
        try:
            # It is tried alone first, because it may include a helper, or clash with one.
            Compiler(language).build([test], program, instrumented)
        except BuildFailure:
            helpers = helpers_of(test)
            if not helpers:
                raise
            Compiler(language).build([*helpers, test], program, instrumented)
    return str(program)


@dataclass
class _RegionRepeats:
    seconds: list[float] = field(default_factory=list)  # of the slowest thread
    counters: list[Values] = field(default_factory=list)
    threads: list[list[Values]] = field(default_factory=list)


def _region_figures(repeats: Sequence[Counts]) -> dict[str, Figures]:
    by_region: dict[str, _RegionRepeats] = {}
    for counts in repeats:
        document = counts.to_dict()
        all_rows = sorted(document["region_threads"], key=lambda row: row["tid"])
        for region in document["regions"]:
            rows = [row for row in all_rows if row["region"] == region["region"]]
            own = by_region.setdefault(region["region"], _RegionRepeats())
            own.seconds.append(max(row["seconds"] for row in rows))
            own.counters.append(region["values"])
            own.threads.append([row["values"] for row in rows])
    return {
        name: figures_of(own.seconds, own.counters, own.threads) for name, own in by_region.items()
    }


def _sharing(test: Path, scratch: Path, source: str, team: Team, timeout: float) -> SharingVerdict:
    if obstacle := team.obstacle("cores"):
        return SharingVerdict(source, None, reason=f"sharing cannot show here: {obstacle}")
    try:
        program = _build(test, scratch, instrumented=source == "compiled")
    except Error as error:
        return SharingVerdict(source, None, reason=f"`hwcount cc` cannot build it: {error}")
    return sharing_of([program], source, team, timeout)


def _model(command: Sequence[str], team: Team, settings: Settings) -> ModelledRun | None:
    """The test runs only once, since the model is slow. That run never fails it."""
    events = modelling.events_for_model((*DEFAULT_MODELLED_EVENTS, *settings.events), settings)
    if not events:
        return None
    try:
        counts, _ = modelling.count(command, events, team, settings.timeout)
    except Error as error:
        return modelling.not_modelled(events, error)
    regions = {
        name: modelling.without_times(figures)
        for name, figures in _region_figures([counts]).items()
    }
    return ModelledRun(
        dict(counts), regions=regions, missing=dict(counts.missing), notes=counts.notes
    )


def _measure(test: Path, scratch: Path, team: Team, settings: Settings, result: CaseResult) -> None:
    command = [_build(test, scratch)]
    events = (*DEFAULT_EVENTS, *settings.events)
    repeats = []
    for _ in range(settings.repeats):
        counts, result.output = runs.count(command, events, team, settings.timeout)
        repeats.append(counts)
    result.exit_status = 0
    result.regions = _region_figures(repeats)
    result.figures = figures_of([counts.seconds for counts in repeats], repeats)
    result.missing = dict(repeats[-1].missing)
    result.modelled = _model(command, team, settings)
    if team.threads > 1:
        result.sharing = [
            _sharing(test, scratch, source, team, settings.timeout) for source in settings.sources
        ]


def _run_on_every_team(test: Path, teams: Sequence[Team], settings: Settings) -> list[CaseResult]:
    results = [
        CaseResult(str(test), team.threads, team.numbers, team.oversubscribed, per="run")
        for team in teams
    ]
    with build_folder() as scratch:
        try:
            _build(test, scratch)
        except BuildFailure as failure:
            for result in results:
                result.status = "compile_failed"
                result.reason = failure.reason
                result.output = failure.output[: runs.MAX_OUTPUT_BYTES]
            return results
        for team, result in zip(teams, results, strict=True):
            began = time.monotonic()
            try:
                _measure(test, scratch, team, settings, result)
            except runs.RunFailure as failure:
                failure.copy_to(result)
            result.elapsed = time.monotonic() - began
    add_speedups(results)
    return results


def run_tests(
    tests: Sequence[Path], helpers: Sequence[Path], settings: Settings, progress: Progress
) -> SuiteReport:
    teams = teams_of(settings.threads)
    report = SuiteReport(notes=oversubscription_notes(teams), count_source=settings.count_source)
    if helpers:
        names = ", ".join(map(str, helpers))
        report.notes.append(f"These sources have no main program, so they were not run: {names}.")
    for number, test in enumerate(tests):
        progress(f"Running {harmless(test.name)}", number / len(tests))
        report.results += _run_on_every_team(test, teams, settings)
    return report

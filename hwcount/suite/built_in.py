"""The suite of shipped kernels."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from hwcount._util.build_folders import build_folder
from hwcount._util.progress import Progress
from hwcount.errors import Error
from hwcount.events.host import core_kinds
from hwcount.suite.build_cache import build_kernels
from hwcount.suite.catalogue import Kernel
from hwcount.suite.compilers import C, Compiler
from hwcount.suite.judging import judge
from hwcount.suite.mapping import mapping_table, try_candidates
from hwcount.suite.measuring import (
    REPEAT_SECONDS,
    Twins,
    count_twins,
    kernel_command,
    passes,
    per_operation,
)
from hwcount.suite.placement import Team, crowding_notes, teams_of
from hwcount.suite.results import Judgement, Report, Result, Sharing, add_speedups
from hwcount.suite.runs import RunFailure
from hwcount.suite.settings import Settings
from hwcount.suite.sharing_runs import kernel_sharing

_SOFTWARE_EVENTS = ("TASK_CLOCK", "PAGE_FAULTS", "CTX_SWITCHES", "CPU_MIGRATIONS")


def _team_to_judge(teams: Sequence[Team]) -> Team:
    """The largest with a core for each thread; or else with a CPU for each."""
    fitting = [team for team in teams if not team.oversubscribed] or [teams[0]]
    apart = [team for team in fitting if 1 < team.threads == len({cpu.core for cpu in team.cpus})]
    return (apart or fitting)[-1]


class _Suite:
    def __init__(self, kernels: Sequence[Kernel], settings: Settings, scratch: Path) -> None:
        self._settings, self._teams = settings, teams_of(settings.threads)
        self._judged = _team_to_judge(self._teams)
        compiler, names = Compiler(C), [kernel.name for kernel in kernels]
        self._programs = build_kernels(compiler, names, scratch)
        self._instrumented: dict[str, Path] = {}
        self._uninstrumented = ""
        try:
            if "compiled" in settings.sources and not self._judged.obstacle("cores"):
                self._instrumented = build_kernels(compiler, names, scratch, instrumented=True)
        except Error as error:
            self._uninstrumented = f"`hwcount cc` cannot build the kernels: {error}"
        expectations = {kernel.name: kernel.expectation for kernel in kernels}
        self.report = Report([], compiler.version, expectations, notes=crowding_notes(self._teams))

    def _count(self, kernel: Kernel, events: Sequence[str], team: Team) -> Twins:
        streaming = kernel.needs == "nodes" and not self._judged.obstacle("nodes")
        program, repeats = self._programs[kernel.name], self._settings.repeats
        command = kernel_command(program, "both", REPEAT_SECONDS, repeats, team.threads * streaming)
        return count_twins(command, events, team, self._settings.timeout)

    def _measure(self, kernel: Kernel, team: Team, result: Result) -> list[Twins]:
        events = (*_SOFTWARE_EVENTS, *kernel.presets, *self._settings.events)
        try:
            counted = [self._count(kernel, some, team) for some in passes(events)]
        except RunFailure as failure:
            failure.record(result)
            return []
        result.exit_status = 0
        result.figures = per_operation([twins.kernel for twins in counted])
        result.control = per_operation([twins.control for twins in counted])
        result.missing = {name: why for twins in counted for name, why in twins.missing.items()}
        return counted

    def _judge(self, kernel: Kernel, counted: Sequence[Twins], failure: str | None) -> None:
        obstacle = failure or self._judged.obstacle(kernel.needs)
        for preset in kernel.presets:
            if obstacle:
                reason = f"the kernel cannot show its bottleneck here: {obstacle}"
                found = Judgement(preset, kernel.name, kernel.sign, "unavailable", reason)
            else:
                twins = next(twins for twins in counted if preset in twins.kernel[0].counts[0])
                found = judge(preset, kernel, twins)
            self.report.presets.append(found)

    def _sharing(self, kernel: Kernel, twin: Literal["kernel", "control"], source: str) -> Sharing:
        if obstacle := self._judged.obstacle("cores"):
            return Sharing(source, None, reason=f"sharing cannot show here: {obstacle}")
        if not (programs := self._instrumented if source == "compiled" else self._programs):
            return Sharing(source, None, reason=self._uninstrumented)
        return kernel_sharing(kernel, twin, programs, source, self._judged, self._settings.timeout)

    def _profile(self, kernel: Kernel, result: Result) -> None:
        result.sharing = [self._sharing(kernel, "kernel", s) for s in self._settings.sources]
        if kernel.sharing != "clean":  # or else its control could show nothing more
            result.control_sharing = [
                self._sharing(kernel, "control", source) for source in self._settings.sources
            ]

    def sweep(self, kernel: Kernel) -> None:
        results = []
        for team in self._teams:
            began = time.monotonic()
            result = Result(
                kernel.name, team.threads, team.numbers, team.oversubscribed, "operation"
            )
            counted = self._measure(kernel, team, result)
            if team is self._judged:
                self._judge(kernel, counted, result.reason)
                if counted:
                    self._profile(kernel, result)
            result.elapsed = time.monotonic() - began
            results.append(result)
        add_speedups(results)
        self.report.results += results

    def improve_mapping(self) -> None:
        report, (kind, *other_kinds) = self.report, core_kinds()
        if not any(judgement.verdict == "does_not_detect" for judgement in report.presets):
            return None
        if other_kinds:
            return report.notes.append(
                "To try other events, keep to one kind of core with taskset."
            )
        try:
            report.candidates = try_candidates(
                kind.core, report.presets, lambda k, events: self._count(k, events, self._judged)
            )
        except RunFailure as failure:
            return report.notes.append(f"Other events could not be tried on a kernel: {failure}.")
        report.mapping = mapping_table(kind.core, report.candidates)


def run_kernels(kernels: Sequence[Kernel], settings: Settings, progress: Progress) -> Report:
    with build_folder() as scratch:
        progress("Building the kernels", None)
        suite = _Suite(kernels, settings, scratch)
        for number, kernel in enumerate(kernels):
            progress(f"Running {kernel.name}", number / len(kernels))
            suite.sweep(kernel)
        progress("Trying other events for the presets that failed", None)
        suite.improve_mapping()
    return suite.report

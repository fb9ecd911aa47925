"""The suite of shipped kernels."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from hwcount._util.build_folders import build_folder
from hwcount._util.progress import Progress
from hwcount.counting.plan import DEFAULT_MODELLED_EVENTS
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
    figures_per_operation,
    kernel_command,
    split_into_passes,
)
from hwcount.suite.modelling import events_for_model, model_kernel
from hwcount.suite.placement import Team, oversubscription_notes, teams_of
from hwcount.suite.results import CaseResult, Judgement, SharingVerdict, SuiteReport, add_speedups
from hwcount.suite.runs import RunFailure
from hwcount.suite.settings import Settings
from hwcount.suite.sharing_runs import kernel_sharing

_SOFTWARE_EVENTS = ("TASK_CLOCK", "PAGE_FAULTS", "CTX_SWITCHES", "CPU_MIGRATIONS")


def _team_to_judge(teams: Sequence[Team]) -> Team:
    """Returns the largest team with a core for each thread, or else with a CPU for each."""
    with_own_cpus = [team for team in teams if not team.oversubscribed] or [teams[0]]
    with_own_cores = [team for team in with_own_cpus if 1 < team.threads == team.cores]
    return (with_own_cores or with_own_cpus)[-1]


class _KernelSuite:
    """Counts each kernel on every team. The model, the judging and the sharing sources get one."""

    def __init__(self, kernels: Sequence[Kernel], settings: Settings, scratch: Path) -> None:
        self._settings = settings
        self._teams = teams_of(settings.threads)
        self._judged_team = _team_to_judge(self._teams)
        compiler = Compiler(C)
        names = [kernel.name for kernel in kernels]
        self._programs = build_kernels(compiler, names, scratch)
        self._instrumented: dict[str, Path] = {}
        self._why_not_instrumented = ""
        if "compiled" in settings.sources and not self._judged_team.obstacle("cores"):
            try:
                self._instrumented = build_kernels(compiler, names, scratch, instrumented=True)
            except Error as error:
                self._why_not_instrumented = f"`hwcount cc` cannot build the kernels: {error}"
        self.report = SuiteReport(
            compiler=compiler.version,
            expectations={kernel.name: kernel.expectation for kernel in kernels},
            notes=oversubscription_notes(self._teams),
            count_source=settings.count_source,
        )

    def _count(self, kernel: Kernel, events: Sequence[str], team: Team) -> Twins:
        streams = kernel.needs == "nodes" and not self._judged_team.obstacle("nodes")
        command = kernel_command(
            self._programs[kernel.name],
            "both",
            REPEAT_SECONDS,
            self._settings.repeats,
            streaming_threads=team.threads if streams else None,
        )
        return count_twins(command, events, team, self._settings.timeout)

    def _measure(self, kernel: Kernel, team: Team, result: CaseResult) -> list[Twins]:
        """Fills in the result's figures. Returns the counts of each pass, or none on a failure."""
        events = (*_SOFTWARE_EVENTS, *kernel.presets, *self._settings.events)
        try:
            passes = [self._count(kernel, names, team) for names in split_into_passes(events)]
        except RunFailure as failure:
            failure.copy_to(result)
            return []
        result.exit_status = 0
        result.figures = figures_per_operation([twins.kernel for twins in passes])
        result.control = figures_per_operation([twins.control for twins in passes])
        for twins in passes:
            result.missing |= twins.missing
        return passes

    def _model(self, kernel: Kernel, result: CaseResult) -> Twins | None:
        """Fills in the result's modelled counts. Returns their repeats, if there are any."""
        wanted = events_for_model((*kernel.presets, *self._settings.events), self._settings)
        if not wanted:
            return None
        # With these, every kernel runs under the same parts of the model.
        events = list(dict.fromkeys((*wanted, *DEFAULT_MODELLED_EVENTS)))
        program = self._programs[kernel.name]
        result.modelled, twins = model_kernel(program, events, self._judged_team, self._settings)
        return twins

    def _judge(
        self, kernel: Kernel, result: CaseResult, passes: Sequence[Twins], modelled: Twins | None
    ) -> None:
        obstacle = result.reason or self._judged_team.obstacle(kernel.needs)
        modelled_presets = events_for_model(kernel.presets, self._settings)
        for preset in kernel.presets:
            if obstacle:
                reason = f"the kernel cannot show its bottleneck here: {obstacle}"
                judgement = Judgement(preset, kernel.name, kernel.sign, "unavailable", reason)
            elif preset not in modelled_presets:
                twins = next(twins for twins in passes if twins.has_event(preset))
                judgement = judge(preset, kernel, twins)
            elif modelled:
                judgement = judge(preset, kernel, modelled, native=passes[0])
            else:
                assert result.modelled
                reason = result.modelled.missing[preset]
                judgement = Judgement(preset, kernel.name, kernel.sign, "unavailable", reason)
            self.report.presets.append(replace(judgement, modelled=preset in modelled_presets))

    def _sharing(
        self, kernel: Kernel, twin: Literal["kernel", "control"], source: str
    ) -> SharingVerdict:
        team = self._judged_team
        if obstacle := team.obstacle("cores"):
            return SharingVerdict(source, None, reason=f"sharing cannot show here: {obstacle}")
        programs = self._instrumented if source == "compiled" else self._programs
        if not programs:
            return SharingVerdict(source, None, reason=self._why_not_instrumented)
        program = programs[kernel.name]
        return kernel_sharing(kernel, twin, program, source, team, self._settings.timeout)

    def _profile(self, kernel: Kernel, result: CaseResult) -> None:
        sources = self._settings.sources
        result.sharing = [self._sharing(kernel, "kernel", source) for source in sources]
        if kernel.sharing != "clean":  # or else its control could show nothing more
            result.control_sharing = [
                self._sharing(kernel, "control", source) for source in sources
            ]

    def run_on_every_team(self, kernel: Kernel) -> None:
        results = []
        for team in self._teams:
            began = time.monotonic()
            result = CaseResult(
                kernel.name, team.threads, team.numbers, team.oversubscribed, per="operation"
            )
            passes = self._measure(kernel, team, result)
            if team is self._judged_team:
                modelled = self._model(kernel, result) if passes else None
                self._judge(kernel, result, passes, modelled)
                if passes:
                    self._profile(kernel, result)
            result.elapsed = time.monotonic() - began
            results.append(result)
        add_speedups(results)
        self.report.results += results

    def improve_mapping(self) -> None:
        """Tries other events for the presets that failed to detect a bottleneck on the PMU."""
        report = self.report
        if all(failed.modelled for failed in report.failed_presets):
            return
        kinds = core_kinds()
        if len(kinds) > 1:
            report.notes.append("To try other events, keep to one kind of core with taskset.")
            return
        core = kinds[0].core
        count = partial(self._count, team=self._judged_team)
        try:
            report.candidates = try_candidates(core, report.presets, count)
        except RunFailure as failure:
            report.notes.append(f"Other events could not be tried on a kernel: {failure}.")
            return
        report.mapping = mapping_table(core, report.candidates)


def run_kernels(kernels: Sequence[Kernel], settings: Settings, progress: Progress) -> SuiteReport:
    with build_folder() as scratch:
        progress("Building the kernels", None)
        suite = _KernelSuite(kernels, settings, scratch)
        for number, kernel in enumerate(kernels):
            progress(f"Running {kernel.name}", number / len(kernels))
            suite.run_on_every_team(kernel)
        progress("Trying other events for the presets that failed", None)
        suite.improve_mapping()
    return suite.report

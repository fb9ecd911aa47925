"""Counting in a further run, under the model. That run is slowed, so none of its times is kept."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import hwcount
from hwcount.counting.counts import Counts
from hwcount.counting.model.request import DEFAULT_L1, DEFAULT_L2
from hwcount.counting.plan import probe_event
from hwcount.errors import Error, EventUnavailable
from hwcount.events.model import model_formula
from hwcount.events.names import resolve
from hwcount.kernel.shared.count_kinds import LINE_BYTES
from hwcount.suite import runs
from hwcount.suite.measuring import (
    CLOCK,
    REPEAT_SECONDS,
    CacheSizes,
    Twins,
    figures_per_operation,
    kernel_command,
    twins_of,
)
from hwcount.suite.medians import Values
from hwcount.suite.placement import Team
from hwcount.suite.results import Figures, ModelledFigures, ModelledRun
from hwcount.suite.settings import CountSource, Settings

_MODEL_CACHES = CacheSizes(LINE_BYTES, DEFAULT_L1.size, DEFAULT_L1.ways, DEFAULT_L2.size)


def usual_count_source() -> CountSource:
    """Any PMU is judged, even one that lacks some presets, since that is what the suite is for."""
    has_pmu = any(not probe_event(resolve(name)).absent for name in ("TOT_CYC", "TOT_INS"))
    return "hardware" if has_pmu else "model"


def events_for_model(events: Iterable[str], settings: Settings) -> list[str]:
    """Returns those of the events that are to be modelled."""
    if settings.count_source != "model":
        return []
    return [event for event in dict.fromkeys(events) if not model_formula(event).absent]


def count(
    command: Sequence[str], events: Sequence[str], team: Team, timeout: float
) -> tuple[Counts, str]:
    """Raises Error, and runs nothing, if the model cannot take the command."""
    measure = partial(hwcount.stat, command, events=events, source="model")
    return runs.run(measure, team, timeout)


def not_modelled(events: Sequence[str], error: Error) -> ModelledRun:
    if isinstance(error, EventUnavailable):
        reason = str(error).partition("cannot be counted: ")[2] or str(error)
    else:
        reason = f"under the model, {error}"
    return ModelledRun(dict.fromkeys(events), missing=dict.fromkeys(events, reason))


def without_times(figures: Figures) -> ModelledFigures:
    def counts_only(values: Values) -> dict[str, float | None]:
        return {event: value for event, value in values.items() if event != CLOCK}

    per_thread = figures.per_thread and list(map(counts_only, figures.per_thread))
    return ModelledFigures(counts_only(figures.counters), per_thread)


def model_kernel(
    program: Path, events: Sequence[str], team: Team, settings: Settings
) -> tuple[ModelledRun, Twins | None]:
    """Returns a kernel's modelled figures, and the repeats to judge if there are any."""
    # The first repeat is dropped: the threads spend it waiting for their code to be translated.
    repeats = settings.repeats + 1
    command = kernel_command(program, "both", REPEAT_SECONDS, repeats, caches=_MODEL_CACHES)
    try:
        # The clock only tells whether other work took the CPUs.
        counts, output = count(command, [*events, CLOCK], team, settings.timeout)
        whole = twins_of(counts, output, team)
    except Error as error:
        return not_modelled(events, error), None
    twins = Twins(whole.kernel[1:], whole.control[1:], whole.missing)
    kernel = without_times(figures_per_operation([twins.kernel]))
    control = without_times(figures_per_operation([twins.control]))
    run = ModelledRun(
        kernel.counters, kernel.per_thread, control, missing=twins.missing, notes=counts.notes
    )
    return run, twins

"""Findings on the OpenMP runtime's own locks and barriers, which the user never declared."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, number_rows
from hwcount.analysis.results import NO_FIX, Finding, Identity, SharedObject
from hwcount.analysis.views import View
from hwcount.analysis.waits.advice import advise_on_wait
from hwcount.analysis.waits.sightings import WaitPlace, lock_title
from hwcount.analysis.waits.sites import Sites

_SCHEDULER_ADVICE = (
    "The threads take their work from the runtime in very small pieces. Give the schedule a larger "
    "chunk size, use a static one, or make the tasks larger."
)


class RuntimeObject(NamedTuple):
    name: str
    identity: Identity
    advice: str


def _identity(name: str) -> Identity:
    return Identity("openmp", name.removeprefix("omp "))


def runtime_object(view: View, rows: Column, name: str | None) -> RuntimeObject | None:
    """Returns what the object of this name is, if the runtime made its data and uses it."""
    recording, catalogue = view.recording, view.recording.catalogue
    codes = recording.accesses.code[rows]
    chains = view.evidence.known_callers[recording.accesses.sample[rows]]
    numbers, firsts = number_rows(codes, chains)
    busiest = firsts[np.bincount(numbers, view.evidence.weights.counts[rows]).argmax()]
    code = catalogue.code[codes[busiest]]
    if not (code.openmp and code.frames[-1].library):
        return None
    site = Sites(catalogue).at(codes[busiest], chains[busiest])
    if "_lock" in site.entry and name:  # the user's own omp_lock_t
        return None
    if site.kind == "lock":
        title = lock_title(site.entry, name)
        return RuntimeObject(
            f"the OpenMP runtime's lock{f' for {title}' if title else ''}",
            _identity(title or "lock"),
            advise_on_wait(WaitPlace("lock", None), is_uneven=False),
        )
    if site.kind == "barrier" or site.in_pool:
        advice = advise_on_wait(WaitPlace("barrier", None), is_uneven=False)
        return RuntimeObject("the OpenMP runtime's barrier", _identity("barrier"), advice)
    return RuntimeObject("the OpenMP runtime's own data", _identity("scheduler"), _SCHEDULER_ADVICE)


def as_runtime_object(view: View, rows: Column, finding: Finding) -> Finding:
    """Returns the finding in the runtime's terms, if its data is the runtime's."""
    if not (found := runtime_object(view, rows, finding.object.name)):
        return finding
    return replace(
        finding,
        kind="true",
        object=SharedObject(finding.object.storage, found.name, None, None, []),
        advice=f"Padding will not help: this is the runtime's own. {found.advice}",
        fix=NO_FIX,
        edit=Finding.edit,
        identity=found.identity,
    )

"""The waiting in a view of a run, or why that is not known."""

import numpy as np

from hwcount.analysis.views import View
from hwcount.analysis.waits.accounts import Accounts
from hwcount.analysis.waits.moments import ThreadStates
from hwcount.analysis.waits.results import Waiting

_MODELLED = (
    "The exact source slows the threads unevenly, so their waits are not those of a real run. "
    "`--source timer` measures them."
)
_NOT_RECORDED = "This recording does not say when its threads were off their CPUs."
_FILTERED = "Waits are known by thread, by time and by region, but not by function or by data."
_TOO_SHORT = "The run, or the chosen part of it, was too short to see any thread at work."


def states_of(view: View) -> ThreadStates | None:
    states = view.whole.thread_states
    if states is None or None in view.moment_filters:
        return None
    lives, moments = states.lives, states.moments
    chosen = np.ones(len(moments), bool)
    for keeps in filter(None, view.moment_filters):
        chosen &= keeps(
            lives.pid[moments.life], lives.tid[moments.life], moments.step * states.step_ns
        )
    return states._replace(moments=moments.take(chosen))


def waiting_of(view: View) -> tuple[Waiting | None, str | None]:
    """Returns the waiting, or else why there is none."""
    if view.recording.model:
        return None, _MODELLED
    if not view.recording.scheduling:
        return None, _NOT_RECORDED
    if (states := states_of(view)) is None:
        return None, _FILTERED
    waiting = Accounts(view.whole.recording, states).waiting()
    return waiting, None if waiting else _TOO_SHORT

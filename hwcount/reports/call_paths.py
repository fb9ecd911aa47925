"""A finding's paths of calls, as the terminal report and the page both show them."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from hwcount.analysis.results import Finding, Stack
from hwcount.reports.phrases import percent, shorten, where

CUT_SHORT = "(cut short)"
_MAX_PATHS = 4
_MAX_CALLERS = 5
_MIN_SHARE = 0.02
# A C++ function's parameters, which may have one further level of brackets.
_PARAMETERS = re.compile(r"(?<!operator)\((?:[^()]|\([^()]*\))*\)( const)?$")


class CallPathRow(NamedTuple):
    share: str
    steps: tuple[str, ...]  # the function, and then its callers

    @property
    def text(self) -> str:
        return " <- ".join(self.steps)


def _steps(stack: Stack) -> tuple[str, ...]:
    """Leaves out libraries' frames, and the line of the access, which the table of them gives."""
    frames = [frame for frame in stack.frames if not frame.library] or stack.frames
    first, *callers = (replace(one, function=_PARAMETERS.sub("", one.function)) for one in frames)
    steps = [shorten(first.function)]
    for caller in map(where, callers):
        if caller != steps[-1]:  # a recursion counts once
            steps.append(caller)
    if len(steps) > 1 + _MAX_CALLERS:
        return (*steps[: 1 + _MAX_CALLERS], "...")
    return (*steps, CUT_SHORT) if stack.truncated else tuple(steps)


def call_path_rows(finding: Finding) -> list[CallPathRow]:
    """Returns none if the accesses are all in functions with which their threads start."""
    shares: dict[tuple[str, ...], float] = defaultdict(float)
    for stack in finding.stacks:
        shares[_steps(stack)] += stack.share
    if all(len(steps) == 1 for steps in shares):
        return []
    largest, *others = sorted(shares, key=lambda steps: -shares[steps])[:_MAX_PATHS]
    shown = [largest, *(steps for steps in others if shares[steps] >= _MIN_SHARE)]
    rows = [CallPathRow(percent(shares[steps]), steps) for steps in shown]
    rest = 1 - sum(shares[steps] for steps in shown)
    if rest >= _MIN_SHARE:
        rows.append(CallPathRow(percent(rest), ("other paths",)))
    return rows

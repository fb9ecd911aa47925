"""Whether each finding is fixed, better, the same, worse or new."""

import math
from typing import NamedTuple

import numpy as np

from hwcount.analysis.classify import thresholds
from hwcount.analysis.compare.changes import WORST_FIRST, Change, Cost, FindingChange
from hwcount.analysis.compare.identity import further_fields
from hwcount.analysis.compare.measured_run import MeasuredRun
from hwcount.analysis.compare.pairs import Pair, Side, pair_findings
from hwcount.analysis.compare.stable_names import UNNAMED_FUNCTION, stable_function, stable_variable
from hwcount.analysis.compare.weak_runs import (
    why_costs_may_be_low,
    why_failed,
    why_ids_may_differ,
    why_kept_apart,
)
from hwcount.analysis.results import Finding, SharedObject
from hwcount.data.doubts import Cause

_TOO_SMALL = "It is too small to tell from the noise. Give the program more work."
_WITHIN_NOISE = "The costs differ, but no more than two runs of one binary can."
_INTERLEAVING = (
    "The model's sharing misses depend on how the threads happen to interleave, and its code made "
    "about as many accesses. `--source timer` measures the cost."
)


class _Judgement(NamedTuple):
    change: Change
    why: str | None = None


def _unless(why: str | None, change: Change) -> _Judgement:
    return _Judgement("unknown", why) if why else _Judgement(change)


def _cost_range(side: Side, other: Side) -> tuple[float, float]:
    """Returns the least and the most that another run of the same binary would cost."""
    run = side.run
    if side.count:
        each = side.cost / side.count
    elif run.is_modelled:
        each = 1
    else:
        each = max(run.whole_cost / (run.summary.total or 1), other.cost / max(other.count, 1))
    # The square root of a count has a standard deviation of a half, however small the count is.
    margin = thresholds.COUNT_DEVIATIONS / 2
    low = each * max(math.sqrt(side.count) - margin, 0) ** 2
    high = each * (math.sqrt(side.count + 1) + margin) ** 2
    if run.is_modelled:
        factor = math.sqrt(thresholds.MODELLED_MISSES_FACTOR)
        return low / factor, high * factor
    apart_per_together = run.apart / max(1 - run.apart, thresholds.MIN_WORK_PART)
    high *= 1 + thresholds.APART_SPEED_FACTOR * apart_per_together
    factors = thresholds.RUN_TO_RUN_FACTORS
    factor = float(np.interp(max(side.share, other.share), list(factors), list(factors.values())))
    return low / factor, high * factor


def _cost(side: Side, other: Side) -> Cost | None:
    if not side.identities:
        return None
    kind = side.findings[0].kind if side.findings else None
    return Cost(side.cost, *_cost_range(side, other), side.share, kind)


def _functions_of(findings: list[Finding]) -> set[str]:
    """Returns the user's functions that make the accesses, or that call the library that does."""
    places = (
        access.callers[-1] if access.callers else access
        for finding in findings
        for access in finding.accesses
    )
    return {stable_function(place.function) for place in places}


def _costs_more(side: Side, other: Side, tolerance: float) -> bool:
    low, _ = _cost_range(side, other)
    _, others_high = _cost_range(other, side)
    if low > others_high * (1 + tolerance):
        return True
    if not (side.run.is_modelled and side.findings and other.findings):
        return False
    # Unlike its misses, the accesses of its code do not depend on timing.
    functions = _functions_of(side.findings + other.findings)
    work, others_work = (sum(one.run.work[name] for name in functions) for one in (side, other))
    factor = thresholds.MODELLED_WORK_FACTOR * (1 + tolerance)
    return side.cost > factor * other.cost and work > factor * others_work > 0


def _is_gone(side: Side, other: Side) -> bool:
    """Falling just under the minimum share is not enough."""
    return not side.findings and side.cost < thresholds.MAX_REMNANT_PART * other.cost


def _data_name(shared: SharedObject) -> tuple[str, str | None]:
    if shared.allocation:
        return shared.storage, stable_function(shared.allocation[0].function) + f"/{shared.name}"
    return shared.storage, None if shared.storage == "stack" else stable_variable(shared.name or "")


def _why_lucky(run: MeasuredRun, finding: Finding, which: str) -> str | None:
    for risk in run.summary.risks:
        if risk.cause == "alignment" and _data_name(risk.object) == _data_name(finding.object):
            return f"In the {which} run, it was clean only by the luck of its address."
    return None


def _was_its_code_run(pair: Pair) -> bool:
    """A fix may leave samples only in the callers. But with other arguments, so may other work."""
    earlier, later = pair.before.run, pair.after.run
    functions = _functions_of(pair.before.findings)
    if earlier.summary.command[1:] == later.summary.command[1:]:
        stacks = (stack for finding in pair.before.findings for stack in finding.stacks)
        frames = (frame for stack in stacks for frame in stack.frames if not frame.library)
        functions |= {stable_function(frame.function) for frame in frames}
    functions.discard(UNNAMED_FUNCTION)
    return not functions or any(later.work[name] for name in functions)


def _why_not_fixed(pair: Pair) -> str | None:
    earlier, later = pair.before.run, pair.after.run
    if doubts := later.summary.doubts:
        return f"The later run cannot rule it out. {doubts[0].message}"
    if not _was_its_code_run(pair):
        function = min(_functions_of(pair.before.findings))
        return f"The later run was not seen in {function}, or in any other code that used it."
    return why_failed(later, earlier, "later") or _why_lucky(later, pair.finding, "later")


def _why_not_new(pair: Pair) -> str | None:
    earlier, later = pair.before.run, pair.after.run
    causes = {doubt.cause for doubt in earlier.summary.doubts}
    if earlier.is_serial and causes == {Cause.NOT_PARALLEL}:
        return why_failed(earlier, later, "earlier")  # one thread cannot have had it
    # A variable moves only if the program changes, but a stack or a block may in any run.
    if pair.finding.object.storage != "global" and (
        why := _why_lucky(earlier, pair.finding, "earlier")
    ):
        return why
    return why_costs_may_be_low(earlier, later, "earlier")


def _why_spread(pair: Pair) -> str | None:
    if not (pair.before.findings and pair.after.findings) or pair.is_renamed:
        return None
    known = {field.name for one in pair.before.identities for field in one.fields}
    added = further_fields(pair.after.findings[0], known)
    return f"Threads did not contend for {', '.join(added)} before." if added else None


def _judge_like_costs(pair: Pair) -> _Judgement:
    """The ranges of the two costs overlap."""
    before, after = pair.before, pair.after
    if why := why_kept_apart(before.run, "earlier") or why_kept_apart(after.run, "later"):
        return _Judgement("unknown", why)
    if not (before.count and after.count):
        return _Judgement("unknown", _TOO_SMALL)
    kinds = [side.findings[0].kind for side in (before, after) if side.findings]
    # A mixed finding is near the line between the kinds, and may cross it in any run.
    if kinds == ["false", "true"]:
        return _Judgement("better", "Its false sharing is gone, but true sharing is left.")
    if kinds == ["true", "false"]:
        return _Judgement("worse", "It was true sharing, and is now false sharing.")
    ratio = max(before.cost, after.cost) / min(before.cost, after.cost)
    if ratio > thresholds.MAX_SAME_FACTOR:
        return _Judgement("unknown", _INTERLEAVING if before.run.is_modelled else _WITHIN_NOISE)
    return _Judgement("same")


def _judge(pair: Pair, tolerance: float) -> _Judgement:
    before, after = pair.before, pair.after
    why_not_better = why_costs_may_be_low(after.run, before.run, "later")
    why_not_worse = why_costs_may_be_low(before.run, after.run, "earlier")
    if not after.findings:
        why_not_better = why_ids_may_differ(before.run, after.run) or _why_not_fixed(pair)
    if not before.findings:
        why_not_worse = why_ids_may_differ(before.run, after.run) or _why_not_new(pair)

    if why := _why_spread(pair):
        return _Judgement("unknown", why_not_worse) if why_not_worse else _Judgement("worse", why)
    if _costs_more(before, after, tolerance):
        return _unless(why_not_better, "fixed" if _is_gone(after, before) else "better")
    if _costs_more(after, before, tolerance):
        return _unless(why_not_worse, "new" if _is_gone(before, after) else "worse")
    if why := why_not_better or why_not_worse:
        return _Judgement("unknown", why)
    return _judge_like_costs(pair)


def compare_findings(
    before: MeasuredRun, after: MeasuredRun, tolerance: float
) -> list[FindingChange]:
    """Returns the worst change first, and within one kind of change the costliest."""
    pairs = pair_findings(before, after)
    pairs.sort(key=lambda pair: -max(pair.before.cost, pair.after.cost))
    changes = []
    for pair in pairs:
        change, why = _judge(pair, tolerance)
        costs = _cost(pair.before, pair.after), _cost(pair.after, pair.before)
        later = pair.after.findings
        changes.append(
            FindingChange(
                pair.finding.identity.id,
                change,
                *costs,
                why=why,
                accepted=bool(later) and all(finding.accepted for finding in later),
                object=pair.finding.object,
                advice=later[0].advice if later else None,
            )
        )
    return sorted(changes, key=lambda one: WORST_FIRST.index(one.change))

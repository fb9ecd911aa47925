"""Better events for the presets that failed."""

import json
from collections.abc import Callable, Sequence

from hwcount.events.presets import Core
from hwcount.suite.catalogue import Kernel, kernels_named
from hwcount.suite.judging import judge
from hwcount.suite.measuring import Twins
from hwcount.suite.results import Candidate, Judgement


def _is_good_enough(judgements: Sequence[Judgement]) -> bool:
    passes_all = all(judgement.verdict == "detects" for judgement in judgements)
    # A dead counter stays quiet too, so it must also have risen on some kernel.
    return passes_all and any(judgement.sign != "quiet" for judgement in judgements)


def try_candidates(
    core: Core, judgements: Sequence[Judgement], count: Callable[[Kernel, list[str]], Twins]
) -> list[Candidate]:
    """Returns the other formulas that were tried for each preset that failed.

    The first one that passes every kernel which the preset passed or failed is chosen.
    """
    native = [one for one in judgements if not one.modelled]  # the model has no other formulas
    decided = [one for one in native if one.verdict in ("detects", "does_not_detect")]
    failed_presets = dict.fromkeys(one.preset for one in decided if one.verdict != "detects")
    candidates = []
    for preset in failed_presets:
        kernels = kernels_named([one.bottleneck for one in decided if one.preset == preset])
        for formula in core.candidates(preset):
            events = [event for _, event in formula.terms]
            own = [
                judge(preset, kernel, count(kernel, events), formula.terms) for kernel in kernels
            ]
            chosen = _is_good_enough(own)
            candidates.append(Candidate(preset, str(formula), own, chosen))
            if chosen:
                break
    return candidates


def mapping_table(core: Core, candidates: Sequence[Candidate]) -> str | None:
    """Returns the chosen candidates as an event table that `hwcount.load_events` reads."""
    entries = []
    for candidate in candidates:
        if not candidate.chosen:
            continue
        passed = ", ".join(judgement.bottleneck for judgement in candidate.judgements)
        caveat = f"chosen by hwcount suite for passing {passed}; it may count other things too"
        entries.append(
            f"[core.{json.dumps(core.name)}.preset.{candidate.preset}]\n"
            f"approximate = {json.dumps(candidate.formula)}\n"
            f"caveat = {json.dumps(caveat)}"
        )
    return "\n\n".join(entries) or None

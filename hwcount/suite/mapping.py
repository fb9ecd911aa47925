"""Better events for the presets that failed."""

import json
from collections.abc import Callable, Sequence

from hwcount.events.presets import Core
from hwcount.suite.catalogue import Kernel, kernels_named
from hwcount.suite.judging import judge
from hwcount.suite.measuring import Twins
from hwcount.suite.results import Candidate, Judgement


def try_candidates(
    core: Core, judgements: Sequence[Judgement], count: Callable[[Kernel, list[str]], Twins]
) -> list[Candidate]:
    """The first candidate that passes every kernel which the preset passed or failed is chosen."""
    probe_event = []
    for preset in dict.fromkeys(j.preset for j in judgements if j.verdict == "does_not_detect"):
        decided = (j for j in judgements if j.verdict in ("detects", "does_not_detect"))
        kernels = kernels_named([j.bottleneck for j in decided if j.preset == preset])
        for formula in core.candidates(preset):
            events = [event for _, event in formula.terms]
            own = [judge(preset, k, count(k, events), formula.terms) for k in kernels]
            # A dead counter stays quiet too.
            chosen = all(j.verdict == "detects" for j in own) and any(
                j.sign != "quiet" for j in own
            )
            probe_event.append(Candidate(preset, str(formula), own, chosen))
            if chosen:
                break
    return probe_event


def mapping_table(core: Core, candidates: Sequence[Candidate]) -> str | None:
    """In the form that `hwcount.load_events` reads."""
    entries = []
    for candidate in (candidate for candidate in candidates if candidate.chosen):
        passed = ", ".join(judgement.bottleneck for judgement in candidate.judgements)
        caveat = f"chosen by hwcount suite for passing {passed}; it may count other things too"
        entries.append(
            f"[core.{json.dumps(core.name)}.preset.{candidate.preset}]\n"
            f"approximate = {json.dumps(candidate.formula)}\n"
            f"caveat = {json.dumps(caveat)}"
        )
    return "\n\n".join(entries) or None

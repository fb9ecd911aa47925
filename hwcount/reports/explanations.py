"""The sentences that say what a verdict rests on, and what a report's terms mean."""

from hwcount.analysis.plurals import plural
from hwcount.analysis.results import PRIVATE_MISSES, MissTotals, Summary

COVERAGE = "the part of the run's user time for which hwcount worked out the memory accesses"
MEANINGS = {
    "cold": "A cold miss is a thread's first use of a cache line.",
    "capacity": "A capacity miss is on a line that was evicted because the cache was full.",
    "conflict": (
        "A conflict miss is on one that was evicted only because too many lines fell in its set."
    ),
    "false_invalidations": (
        "An invalidation (inv.) is a write to a line that other threads hold. It is false if they "
        "used none of the bytes written."
    ),
}
_SAMPLING_LIMITS = (
    "Sampling can miss sharing that is rare or brief, or spread thinly over many cache lines. "
    "`--source exact` checks without sampling."
)


def _basis_in_model(misses: MissTotals) -> list[str]:
    basis = "This rests on a model of the caches"
    if misses.accesses is not None:
        basis += f", which followed {plural(misses.accesses, 'access')}"
    sentences = [f"{basis}."]
    if misses.false is not None and misses.true is not None:
        if sharing := misses.false + misses.true:
            counted = plural(sharing, "sharing miss")
            sentences.append(f"It counted {counted}, and nothing that amounts to a finding.")
        else:
            sentences.append("It counted no sharing miss.")
    return [*sentences, "Other input, more threads or other timing could still share a line."]


def _basis_in_samples(summary: Summary, total: int) -> list[str]:
    if summary.memory.loads is None:
        sentences = [f"This rests on {plural(total, 'sample')} of the threads' CPU time."]
    else:
        sentences = [f"This rests on {plural(total, 'sample')} of the CPU's loads and stores."]
    if summary.coverage is not None:
        sentences.append(f"The coverage of {summary.coverage:.0%} is {COVERAGE}.")
    return [*sentences, _SAMPLING_LIMITS]


def basis_of_clean(summary: Summary) -> str | None:
    """Returns what a clean verdict rests on, and what it cannot rule out."""
    if summary.verdict != "clean" or summary.total is None:
        return None
    if summary.misses:
        return " ".join(_basis_in_model(summary.misses))
    return " ".join(_basis_in_samples(summary, summary.total))


def classes_of_miss(summary: Summary) -> str | None:
    """Returns the meanings of those of cold, capacity and conflict that were counted."""
    if not summary.misses:
        return None
    counted = [name for name in PRIVATE_MISSES if getattr(summary.misses, name) is not None]
    return " ".join(MEANINGS[name] for name in counted) or None

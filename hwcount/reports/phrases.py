"""The wording that the terminal report and the page have in common."""

import shlex
from pathlib import PurePath
from typing import NamedTuple

from hwcount.analysis.plurals import plural
from hwcount.analysis.results import (
    Access,
    LineMap,
    Location,
    MemoryTotals,
    MissTotals,
    SharedObject,
    Speedup,
    Summary,
)

TITLES = {"false": "False sharing", "true": "True sharing", "mixed": "False and true sharing"}
_MAX_NAME_CHARACTERS = 90
_WHOLES = {  # by Summary.share_of
    "samples": "samples",
    "sampled_latency": "sampled cost",
    "cpu_time": "CPU time",
    "misses": "misses and invalidations",
}
_SINGULARS = {"samples": "sample", "misses": "miss", "accesses": "access"}
_UNNAMED_MEMORY = {"heap": "the heap", "mapping": "anonymous memory"}


class VerdictSentence(NamedTuple):
    tone: str  # "false", "true", "clean" or "inconclusive"
    lead: str
    rest: str


def count_of(count: int, name: str) -> str:
    """Returns a count with its name, which is either a plural or a word such as "false"."""
    return plural(count, _SINGULARS[name]) if name in _SINGULARS else f"{count:,} {name}"


def percent(share: float) -> str:
    """Returns a whole percentage, or one with a decimal if it rounds to under 10%."""
    return f"{share:.0%}" if share >= 0.095 else f"{share:.1%}"


def shorten(text: str, max_characters: int = _MAX_NAME_CHARACTERS) -> str:
    return text if len(text) <= max_characters else f"{text[:max_characters]}..."


def whole_of(summary: Summary) -> str:
    """Returns what a share is a part of."""
    whole = _WHOLES[summary.share_of]
    if summary.misses and summary.misses.cold is None:  # a filter hid the other kinds of miss
        whole = f"sharing {whole}"
    return f"the chosen {whole}" if summary.filters else f"the {whole}"


def where(place: Access | Location) -> str:
    function = shorten(place.function)
    if place.file and place.line:
        return f"{function} at {PurePath(place.file).name}:{place.line}"
    if place.file:
        return f"{function} at {PurePath(place.file).name}"
    if isinstance(place, Access) and place.callers:
        return f"{function} from {shorten(place.callers[-1].function)}"
    return function


def count_title(count_name: str) -> str:
    return count_name.replace("_invalidations", " inv.")


def counts_at_calls(source: str) -> str:
    return (
        f"The {source} source reports each access with a call just before it. The counts are "
        "shown at those calls."
    )


def verdict_sentences(summary: Summary) -> list[VerdictSentence]:
    if summary.verdict == "inconclusive":
        return [VerdictSentence("inconclusive", "Inconclusive.", summary.notes[0])]
    if summary.verdict == "clean":
        return [VerdictSentence("clean", "Clean:", "no contended cache line was found.")]
    shares_by_tone = {
        "false": [finding.share for finding in summary.findings if finding.kind != "true"],
        "true": [finding.share for finding in summary.findings if finding.kind == "true"],
    }
    sentences = []
    for tone, shares in shares_by_tone.items():
        if shares:
            share = percent(min(sum(shares), 1))
            rest = f"{share} of {whole_of(summary)}, on {plural(len(shares), 'object')}."
            sentences.append(VerdictSentence(tone, f"{TITLES[tone]}:", rest))
    return sentences


def further_notes(summary: Summary) -> list[str]:
    """Returns the notes that the verdict does not already give."""
    return summary.notes[1:] if summary.verdict == "inconclusive" else summary.notes[:]


def _miss_facts(misses: MissTotals) -> list[str]:
    facts = []
    for kind in ("cold", "false", "true", "capacity", "conflict"):
        count = getattr(misses, kind)
        if count is not None:
            facts.append(f"{count:,} {kind}")
    facts.append(plural(misses.false_invalidations + misses.true_invalidations, "invalidation"))
    if misses.accesses:
        accesses = plural(misses.accesses, "access")
        facts.append(f"{accesses}, contention rate {misses.contention_rate:.2g}")
    return facts


def _memory_facts(memory: MemoryTotals) -> list[str]:
    facts = []
    if memory.loads is not None and memory.stores is not None:
        facts.append(f"{plural(memory.loads, 'load')}, {plural(memory.stores, 'store')}")
    if memory.hitm_local is not None:
        facts.append(f"HITM {memory.hitm_local:,} local and {memory.hitm_remote:,} remote")
    if memory.peer_local is not None:
        facts.append(f"from peers {memory.peer_local:,} local and {memory.peer_remote:,} remote")
    return facts


def run_facts(summary: Summary) -> list[str]:
    """Returns a phrase for each figure of the run that the source knows."""
    total = count_of(summary.total, summary.unit)
    facts = [
        f"{summary.source} source",
        f"{total} of {plural(summary.threads, 'thread')} in {summary.seconds:.2f} s",
    ]
    if summary.coverage is not None:
        facts.append(f"coverage {summary.coverage:.0%}")
    if summary.misses:
        facts += _miss_facts(summary.misses)
    facts += _memory_facts(summary.memory)
    if summary.status:
        facts.append(f"exit status {summary.status}")
    return facts


def subject(summary: Summary) -> str:
    """Returns the command, and any filters."""
    command = shorten(shlex.join(summary.command))
    if summary.filters:
        return f"{command}, only {' and '.join(summary.filters)}"
    return command


def object_description(found: SharedObject) -> str:
    if found.allocation:
        origin = f"heap memory allocated by {where(found.allocation[0])}"
        return f"{found.name} ({shorten(found.type)}), {origin}" if found.type else origin
    if found.type:
        return f"{found.name} ({found.storage}, {shorten(found.type)})"
    if found.storage == "global":
        return f"{found.name} (global)"
    return found.name or _UNNAMED_MEMORY.get(found.storage, "memory of unknown kind")


def line_title(line_map: LineMap, line_count: int) -> str:
    if line_map.address:
        title = f"Cache line {line_map.address:#x}"
        others = f"the busiest of {line_count:,} lines"
    else:
        title = "The repeating pattern"
        others = f"seen on {line_count:,} lines"
    return f"{title}, {others}" if line_count > 1 else title


def worth(speedup: Speedup) -> str:
    return (
        f"without this false sharing the whole run would be {speedup.estimate:.2f}x as fast in CPU "
        f"time ({speedup.low:.2f}x to {speedup.high:.2f}x)."
    )

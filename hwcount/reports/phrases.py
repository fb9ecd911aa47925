"""The wording that the terminal report and the page have in common."""

import shlex
from collections.abc import Sequence
from pathlib import PurePath

from hwcount.analysis.explore.grouping import Grouping
from hwcount.analysis.plurals import plural
from hwcount.analysis.results import (
    SHARING_COUNTS,
    Access,
    Finding,
    LineMap,
    Location,
    MemoryTotals,
    MissTotals,
    SharedObject,
    Speedup,
    Summary,
)
from hwcount.data.doubts import Cause

TITLES = {"false": "False sharing", "true": "True sharing", "mixed": "False and true sharing"}
_MAX_NAME_CHARACTERS = 90
_MAX_THREAD_NAME_CHARACTERS = 24
_KERNEL_NAME_CHARACTERS = 15
_WHOLES = {  # by Summary.share_of
    "samples": "samples",
    "sampled_latency": "sampled cost",
    "cpu_time": "CPU time",
    "misses": "misses and invalidations",
}
_SINGULARS = {"samples": "sample", "misses": "miss", "accesses": "access"}
_UNNAMED_MEMORY = {"heap": "the heap", "mapping": "anonymous memory"}


def count_of(count: int, name: str) -> str:
    """Returns a count with its name, which is either a plural or a word such as "false"."""
    return plural(count, _SINGULARS[name]) if name in _SINGULARS else f"{count:,} {name}"


def percent(share: float) -> str:
    """Returns a whole percentage, or one with a decimal if it rounds to under 10%."""
    return f"{share:.0%}" if share >= 0.095 else f"{share:.1%}"


def small_percent(share: float) -> str:
    """Returns a percentage that reads as none only if the share is 0."""
    return "<0.1%" if 0 < share < 0.001 else percent(share)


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


def thread_label(tid: int, summary: Summary) -> str:
    """Returns the tid, with the thread's name unless that is only the program's."""
    name = summary.thread_names.get(tid)
    program = PurePath(summary.command[0]).name if summary.command else ""
    if not name or name == program[:_KERNEL_NAME_CHARACTERS]:
        return str(tid)
    return f"{tid} {shorten(name, _MAX_THREAD_NAME_CHARACTERS)}"


def count_title(count_name: str) -> str:
    return count_name.replace("_invalidations", " inv.")


def shown_columns(grouping: Grouping) -> list[str]:
    """Returns the columns for a table: those about sharing, or for one thread its misses."""
    hidden = (*SHARING_COUNTS, "threads") if grouping.single_threaded else ("misses",)
    return [column for column in grouping.columns if column not in hidden]


def counts_at_calls(source: str) -> str:
    return (
        f"The {source} source reports each access with a call just before it. The counts are "
        "shown at those calls."
    )


def leads_with_misses(summary: Summary) -> bool:
    """Returns whether the report is about misses, as there were no threads to share anything."""
    return summary.single_threaded and not summary.not_measured


def counts_of_classes(misses: MissTotals, classes: Sequence[str]) -> list[str]:
    """Returns a phrase for each of these classes of miss that was counted."""
    counts = {name: getattr(misses, name) for name in classes}
    return [count_of(count, name) for name, count in counts.items() if count is not None]


def _size(size: int) -> str:
    for unit, unit_size in (("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size % unit_size == 0:
            return f"{size // unit_size:,} {unit}"
    return plural(size, "byte")


def cache_shape(summary: Summary) -> str | None:
    """Returns such as "32 KiB, 8 ways, 64-byte lines", or None if no cache with a size was used."""
    if not (cache := summary.cache):
        return None
    return f"{_size(cache.size)}, {plural(cache.ways, 'way')}, {summary.line_size}-byte lines"


def modelled_cache(summary: Summary) -> str:
    """Returns the sentences that say which cache the misses are those of."""
    subject = "Modelled cache, one for each process" if summary.threads > 1 else "Modelled cache"
    if shape := cache_shape(summary):
        return f"{subject}: {shape}."
    return (
        f"{subject}: {summary.line_size}-byte lines. It never fills, so capacity and conflict "
        "misses were not modelled. To count them, run with `--cache host` or `--cache 32K,8`."
    )


def gaps_in_counts(summary: Summary) -> list[str]:
    """Returns the doubts that stand at the top of a report on misses, as they leave some out."""
    if not leads_with_misses(summary):
        return []
    return [doubt.message for doubt in summary.doubts if doubt.cause is not Cause.NOT_PARALLEL]


def opening_caveats(summary: Summary, brief: bool = False) -> list[str]:
    """Returns the caveats that stand at the top. A brief report has no other place for them."""
    if summary.not_measured and not summary.findings:
        return []
    return summary.caveats if brief or leads_with_misses(summary) else []


def _miss_facts(misses: MissTotals) -> list[str]:
    facts = counts_of_classes(misses, ("cold", "false", "true", "capacity", "conflict"))
    if misses.false_invalidations is not None and misses.true_invalidations is not None:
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


def _extent(summary: Summary) -> str:
    """Returns the threads and the time, with the total if the headline does not give it."""
    threads = f"{plural(summary.threads, 'thread')} in {summary.seconds:.2f} s"
    if summary.total is None:
        return f"{summary.unit} not measured, {threads}"
    if summary.single_threaded:
        return threads
    if summary.misses and summary.misses.cold is None:
        return f"{plural(summary.total, 'sharing miss')} of {threads}"
    return f"{count_of(summary.total, summary.unit)} of {threads}"


def run_facts(summary: Summary) -> list[str]:
    """Returns a phrase for each figure of the run that the source knows, and the opening lacks."""
    facts = [f"{summary.source} source", _extent(summary)]
    if summary.coverage is not None:
        facts.append(f"coverage {summary.coverage:.0%}")
    if summary.misses and not summary.single_threaded:
        facts += _miss_facts(summary.misses)
        if shape := cache_shape(summary):
            facts.append(f"modelled cache for each thread ({shape})")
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


def finding_title(finding: Finding) -> str:
    title = TITLES[finding.kind]
    return f"{title} (accepted)" if finding.accepted else title


def acceptance(finding: Finding) -> str:
    if finding.accepted_reason:
        return f"Accepted by the baseline: {finding.accepted_reason}"
    return "Accepted by the baseline."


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

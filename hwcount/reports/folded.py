"""Folded stacks, the input of flame-graph tools: a path and its count on each line."""

from collections import Counter
from collections.abc import Iterator

from hwcount._util.plain_text import harmless
from hwcount.analysis.explore.stacks import totals_by_path
from hwcount.analysis.views import View


def _counts_by_leaf(counts: Counter[str]) -> Iterator[tuple[list[str], int]]:
    """Contended samples or misses get a last frame that names their kind."""
    for kind in ("false", "true"):
        yield [f"[{kind} sharing]"], counts[kind] + counts[f"{kind}_invalidations"]
    if "samples" in counts:
        yield [], counts["samples"] - counts["false"] - counts["true"]


def folded_counts(view: View) -> Counter[str]:
    catalogue = view.recording.catalogue
    lines = Counter[str]()
    for (thread, path), counts in totals_by_path(view).items():
        tid = catalogue.threads[thread].tid
        names = [catalogue.thread_names.get(tid, f"thread {tid}")]
        if path.truncated:
            names.append("[cut short]")
        names += [frame.function for frame in reversed(path.frames)]
        for leaf, count in _counts_by_leaf(counts):
            if count > 0:
                lines[";".join(name.replace(";", ",") for name in (*names, *leaf))] += count
    return lines


def folded_text(counts: Counter[str]) -> str:
    return "".join(f"{harmless(path)} {count}\n" for path, count in sorted(counts.items()))

"""Which sections a page has, and in what order."""

from hwcount.analysis.results import Summary
from hwcount.reports.headlines import leads_with_waiting
from hwcount.reports.waiting import is_worth_showing

# By the id of each section, which is also the name of its template.
TITLES = {
    "findings": "Findings",
    "ranks": "Ranks",
    "timeline": "Timeline",
    "waiting": "Waiting",
    "threads": "Threads",
    "lines": "Cache lines",
    "functions": "Functions",
    "instructions": "Instructions",
    "code": "Code",
    "run": "Run",
}
_BETWEEN_THREADS = ("waiting", "threads", "lines")


def sections_of_run(summary: Summary) -> list[str]:
    """The sections that the terminal report has too come first, in its order."""
    if leads_with_waiting(summary):
        opening = ["waiting", "findings", "timeline"]
    elif is_worth_showing(summary):
        opening = ["findings", "waiting", "timeline"]
    else:
        opening = ["findings", "timeline", "waiting"]
    rest = ["threads", "lines", "functions", "instructions", "code", "run"]
    left_out = _BETWEEN_THREADS if summary.single_threaded else ()
    return [name for name in opening + rest if name not in left_out]


def sections_of_job(shown_rank: Summary) -> list[str]:
    """The sections on the whole job come before those on one rank."""
    merged = ["findings", "ranks", "functions", "instructions", "run"]
    of_rank = [name for name in sections_of_run(shown_rank) if name not in merged]
    return merged + of_rank

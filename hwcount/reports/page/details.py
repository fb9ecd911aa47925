"""The facts of a run, for the foot of the page."""

import shlex
from dataclasses import asdict

from hwcount.analysis.results import MissTotals, Summary
from hwcount.data.run import Run
from hwcount.reports.phrases import cache_shape

_NOT_MEASURED = "not measured"
_MEMORY_TITLES = {
    "loads": "Loads",
    "stores": "Stores",
    "latency": "Mean load latency, cycles",
    "hitm_local": "HITM, local",
    "hitm_remote": "HITM, remote",
    "peer_local": "From peers, local",
    "peer_remote": "From peers, remote",
}
_MISS_TITLES = {
    "accesses": "Accesses",
    "cold": "Cold misses",
    "false": "False sharing misses",
    "true": "True sharing misses",
    "capacity": "Capacity misses",
    "conflict": "Conflict misses",
    "false_invalidations": "False invalidations",
    "true_invalidations": "True invalidations",
}


def _format_counts(
    titles: dict[str, str], counts: dict[str, float | None]
) -> dict[str, str | None]:
    return {
        title: None if counts[name] is None else f"{counts[name]:,.0f}"
        for name, title in titles.items()
    }


def _miss_details(summary: Summary, misses: MissTotals) -> dict[str, str]:
    counts = _format_counts(_MISS_TITLES, asdict(misses))
    details = {title: count or _NOT_MEASURED for title, count in counts.items()}
    if not summary.cache:
        details |= {_MISS_TITLES[name]: "not modelled" for name in ("capacity", "conflict")}
    return {"Modelled cache": cache_shape(summary) or "It never fills", **details}


def _measured_details(summary: Summary) -> dict[str, str | None]:
    total_title = summary.unit.capitalize()
    if summary.total is not None and summary.misses and summary.misses.cold is None:
        total_title = "Sharing misses"
    details = {
        "Threads": f"{summary.threads:,}",
        "Cache line": f"{summary.line_size} bytes",
        "Exit status": None if summary.status is None else str(summary.status),
        total_title: _NOT_MEASURED if summary.total is None else f"{summary.total:,}",
        "Coverage": None if summary.coverage is None else f"{summary.coverage:.0%}",
    }
    if summary.misses:
        details |= _miss_details(summary, summary.misses)
    else:
        details |= {"Lost": f"{summary.lost:,}", "Throttled": f"{summary.throttled:,}"}
    if summary.memory.loads is not None:
        details |= _format_counts(_MEMORY_TITLES, asdict(summary.memory))
    return details


def run_details(summary: Summary, run: Run) -> dict[str, str | None]:
    """Returns the text of each fact by its title, or None for one that is not known."""
    return {
        "Command": shlex.join(summary.command) or None,
        "Source": summary.source,
        "Machine": run.machine or None,
        "CPUs": str(run.cpus) if run.cpus else None,
        "Elapsed time": f"{summary.seconds:.3f} s",
        "User time": None if run.user_seconds is None else f"{run.user_seconds:.3f} s",
        **_measured_details(summary),
    }


def job_details(summary: Summary, ranks: int) -> dict[str, str | None]:
    """Returns the same for a job, without what may differ from one host to the next."""
    return {
        "Command of the first rank": shlex.join(summary.command) or None,
        "Source": summary.source,
        "Ranks": f"{ranks:,}",
        "Longest elapsed time": f"{summary.seconds:.3f} s",
        **_measured_details(summary),
    }

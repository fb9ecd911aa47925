"""The wording on waits, which the terminal report and the page have in common."""

from collections import defaultdict
from typing import NamedTuple

from hwcount.analysis.classify.thresholds import MIN_LEADING_LOSS
from hwcount.analysis.plurals import plural
from hwcount.analysis.results import Location, Summary
from hwcount.analysis.waits.results import SerialFunction, Times, Wait, Waiting
from hwcount.reports.phrases import percent, where

STATE_TITLES = {
    "working": "working",
    "stalled": "stalled on shared lines",
    "spinning": "spinning",
    "blocked": "blocked",
    "ready": "ready but without a CPU",
    "unknown": "off a CPU or in the kernel",
}
_LEADS = {
    "barrier": "Waiting at a barrier:",
    "lock": "Waiting for a lock:",
    "condition": "Waiting on a condition:",
    "spin": "Spin-waiting:",
    "join": "Waiting to join:",
}
_NO_CPU = (
    "More threads were ready than the machine had free CPUs. Use no more threads than CPUs, or "
    "stop the other work."
)
_MIN_SHOWN_SHARE = 0.02
# Other work on a machine takes some of its time in any run.
_MIN_LEADING_READY_SHARE = 0.25
_MAX_NAMED_THREADS = 2


class Loss(NamedTuple):
    size: float  # as a part of the time that all the threads had for the whole run
    lead: str
    rest: str
    advice: str
    place: Location | None = None


class WaitRow(NamedTuple):
    share: str
    kind: str
    how: str
    object: str
    threads: str
    code: str


def _location_of(wait: Wait | SerialFunction) -> Location | None:
    return Location(wait.function, wait.file, wait.line) if wait.function else None


def place_of(wait: Wait | SerialFunction) -> str:
    location = _location_of(wait)
    return where(location) if location else ""


def size_of_share(waiting: Waiting, share: float) -> float:
    """Returns a share of the working threads' time as the size of a loss."""
    at_work = waiting.shares.working + (waiting.shares.stalled or 0)
    return share * min(waiting.useful / at_work / waiting.threads, 1) if at_work else share


def _loss_of_waits(waiting: Waiting, waits: list[Wait]) -> Loss:
    """These are for one object, and the first is the largest."""
    wait, share = waits[0], sum(one.share for one in waits)
    rest = f"{percent(share)} of the threads' time"
    if wait.object:
        rest += f", on {wait.object}"
    if wait.function:
        is_all = percent(wait.share) == percent(share)
        rest += f", {'in' if is_all else 'most of all in'} {place_of(wait)}"
    return Loss(
        size_of_share(waiting, share),
        _LEADS[wait.kind],
        f"{rest}.",
        wait.advice,
        _location_of(wait),
    )


def _serial_loss(waiting: Waiting, advice: str) -> Loss:
    rest = f"one thread works alone for {percent(waiting.alone)} of the time"
    place = _location_of(waiting.serial_functions[0]) if waiting.serial_functions else None
    if place:
        rest += f", chiefly in {where(place)}"
    return Loss(waiting.alone * (1 - 1 / waiting.threads), "Serial:", f"{rest}.", advice, place)


def losses(waiting: Waiting | None) -> list[Loss]:
    """Returns those that are worth an opening line, the largest first."""
    if not waiting or waiting.threads < 2:
        return []
    by_object: dict[tuple[str, str | int], list[Wait]] = defaultdict(list)
    for number, wait in enumerate(waiting.waits):
        if wait.kind in _LEADS:
            by_object[wait.kind, wait.object or number].append(wait)
    found = [_loss_of_waits(waiting, waits) for waits in by_object.values()]
    if waiting.serial_advice:
        found.append(_serial_loss(waiting, waiting.serial_advice))
    if (ready := waiting.shares.ready or 0) >= _MIN_LEADING_READY_SHARE:
        rest = f"threads were ready, but had no CPU, for {percent(ready)} of their time."
        found.append(Loss(size_of_share(waiting, ready), "Too few CPUs:", rest, _NO_CPU))
    # Several small waits can add up to a loss that is worth the opening.
    if sum(loss.size for loss in found) < MIN_LEADING_LOSS:
        return []
    return sorted(found, key=lambda loss: -loss.size)


def parallelism(waiting: Waiting) -> str:
    return f"{waiting.useful:.2f} of {plural(waiting.threads, 'thread')} at work"


def time_split(shares: Times) -> str:
    parts = {title: getattr(shares, name) or 0 for name, title in STATE_TITLES.items()}
    return ", ".join(f"{percent(part)} {title}" for title, part in parts.items() if part >= 0.005)


def overview(waiting: Waiting) -> str:
    text = (
        f"On average there were {parallelism(waiting)}. For {percent(waiting.serial)} of the time "
        f"there was only one. The threads' time was {time_split(waiting.shares)}."
    )
    if waiting.imbalance is not None and waiting.imbalance >= _MIN_SHOWN_SHARE:
        text += f" The mean thread did {percent(waiting.imbalance)} less work than the busiest."
    return text


def wait_rows(waiting: Waiting, limit: int) -> list[WaitRow]:
    return [
        WaitRow(
            share=percent(wait.share),
            kind=wait.kind,
            how="spinning" if wait.spinning else "blocked",
            object=wait.object or "",
            threads=", ".join(map(str, wait.tids))
            if len(wait.tids) <= _MAX_NAMED_THREADS
            else f"{len(wait.tids)} threads",
            code=place_of(wait) or "not known",
        )
        for wait in waiting.waits[:limit]
        if wait.share >= _MIN_SHOWN_SHARE
    ]


def serial_sentence(waiting: Waiting) -> str | None:
    shown = [one for one in waiting.serial_functions[:3] if one.share >= _MIN_SHOWN_SHARE]
    parts = [f"{place_of(one)} ({percent(one.share)} of the time)" for one in shown]
    return f"While only one thread was at work, it ran {', '.join(parts)}." if parts else None


def is_worth_showing(summary: Summary) -> bool:
    waiting = summary.waiting
    if not waiting or waiting.threads < 2:
        return False
    return bool(losses(waiting)) or sum(wait.share for wait in waiting.waits) >= MIN_LEADING_LOSS

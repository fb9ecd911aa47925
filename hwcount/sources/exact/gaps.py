"""Doubts about what the model knows that it missed."""

from hwcount.data.doubts import Cause, Doubt
from hwcount.kernel.shared.arena import Gaps


def gap_doubts(gaps: Gaps) -> list[Doubt]:
    doubts = []
    if gaps.filled_bytes:
        message = (
            f"Counting stopped early, because the counts filled their {gaps.filled_bytes >> 20:,} "
            "MiB. Their limit is the smallest of 64 GiB, `ulimit -f` and a quarter of `ulimit -v`. "
            "Raise the limit, or give the program a smaller input."
        )
        doubts.append(Doubt(Cause.DROPPED, message))
    if gaps.memory_refused:
        message = (
            "A process ran uncounted for some or all of its time, because the system refused "
            "memory to the model. Raise `ulimit -v` or `ulimit -d`, or give the program a smaller "
            "input."
        )
        doubts.append(Doubt(Cause.DROPPED, message))
    return doubts

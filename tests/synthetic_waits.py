"""A made-up recording of threads that are sometimes off their CPUs."""

from dataclasses import replace

import numpy as np
from synthetic import MS, no_access, recording

from hwcount._util.progress import silent
from hwcount.analysis.classified import classify_recording
from hwcount.analysis.options import Options
from hwcount.data.code import Frame, InstructionInfo
from hwcount.data.scheduling import BlockedStacks, PauseCause, Pauses, Scheduling, ThreadLives
from hwcount.profiling.profile import Profile

END = 1000 * MS


def with_pauses(entry, pauses, cause=PauseCause.BLOCKED, seen=1):
    """Two threads run for a second, but for the second's pauses, which are pairs of milliseconds.

    In one of each `seen` pauses, it is seen in the library's function `entry`, called from line 1.
    """
    whole = recording(no_access)
    catalogue = whole.catalogue
    call = InstructionInfo(0x9000, "libc.so.6", 0, 1, [Frame(entry, None, None, True)], False)
    starts, ends = (np.array(pauses, np.int64).reshape(-1, 2) * MS).T
    times = (starts + 1)[::seen] if cause is PauseCause.BLOCKED else starts[:0]
    ones = np.ones(len(times), np.int32)
    scheduling = Scheduling(
        ThreadLives(np.array([100, 100]), np.array([101, 102]), np.zeros(2, int), np.full(2, END)),
        Pauses(np.full(len(starts), 102), starts, ends, np.full(len(starts), cause, np.uint8)),
        BlockedStacks(102 * ones, times, code=ones, callers=ones, futex=ones.astype(np.uint64)),
    )
    catalogue = replace(
        catalogue,
        code=[*catalogue.code, call],
        call_chains=[(), (0,)],
        futex_names=dict.fromkeys(range(len(times)), "guard"),
    )
    return replace(whole, catalogue=catalogue, scheduling=scheduling)


def profile_of(made):
    return Profile(classify_recording(made, Options(), silent))


def often(milliseconds):
    """Returns a pause of this length in every ten milliseconds."""
    return [(start + 1, start + 1 + milliseconds) for start in range(0, 1000, 10)]

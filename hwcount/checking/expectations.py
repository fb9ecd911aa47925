"""Work with known counts, and what each preset should read for one round of it."""

import mmap
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from hwcount.checking.placement import partner_of
from hwcount.events.host import core_kinds
from hwcount.kernel.known_work import Chain, Loop


class Known(NamedTuple):
    """The count for one round, and the least and the greatest multiple of it that agree."""

    each: float
    low: float = 0.99
    high: float = 1.01


@dataclass(frozen=True)
class Work:
    name: str
    rounds: int
    run: Callable[[int], object]
    known: Mapping[str, Known]
    prepare: Callable[[], object] = lambda: None  # before each run, and not counted
    command: Callable[[int], list[str]] | None = None
    obstacles: Mapping[str, str] = field(default_factory=dict)  # why an event cannot be tried


def _each(names: str, known: Known) -> dict[str, Known]:
    return dict.fromkeys(names.split(), known)


def _exactly(**counts: int) -> dict[str, Known]:
    return {name: Known(count) for name, count in counts.items()}


def _loop(name: str, loop: Loop, rounds: int, known: Mapping[str, Known]) -> Work:
    return Work(name, rounds, loop.run, known, command=loop.command)


def _spin(nanoseconds: int) -> None:
    end = time.thread_time_ns() + nanoseconds
    while time.thread_time_ns() < end:
        Loop.ADDITIONS.run(5000)


def _sleep(times: int) -> None:
    for _ in range(times):
        time.sleep(0.0005)


def _migrate(moves: int, cpus: tuple[int, int]) -> None:
    for move in range(moves):
        os.sched_setaffinity(0, {cpus[(move + 1) % 2]})


_MIX_COUNTS = _exactly(TOT_INS=8, BR_INS=3, BR_CN=2, BR_UCN=1, BR_TKN=1, BR_NTK=1)
# Some cores count these as they are issued, and so count a few that are then thrown away.
_MIX_ACCESSES = {"LD_INS": 2, "SR_INS": 1, "LST_INS": 3, "L1_DCA": 3, "L1_DCH": 3}
_MIX_COUNTS |= {name: Known(count, 0.95, 1.1) for name, count in _MIX_ACCESSES.items()}
_SCALAR_COUNTS = _exactly(FP_INS=3, FP_OPS=3, DP_OPS=2, SP_OPS=1, BR_PRC=1)
_VECTOR_COUNTS = _exactly(FP_OPS=10, DP_OPS=2, SP_OPS=8, VEC_INS=3, VEC_DP=1, VEC_SP=2)

MIX = _loop("integer loop", Loop.MIX, 4_000_000, _MIX_COUNTS)
PAGES = _loop(
    "new pages",
    Loop.PAGES,
    min(4000, (64 << 20) // mmap.PAGESIZE),
    _each("PAGE_FAULTS MINOR_FAULTS", Known(1, 0.98, 1.02)),
)
# The scheduler's clock leaves out the time that a VM's host took, and perf's does not.
SPIN = Work("timed spin", 40_000_000, _spin, {"TASK_CLOCK": Known(1, 0.9, 1.25)})
_LOOPS = [
    SPIN,
    PAGES,
    Work("sleeps", 50, _sleep, {"CTX_SWITCHES": Known(1, 0.9, 1.5)}),
    MIX,
    # A busy sibling thread can delay an addition, and nothing can hasten one.
    _loop("dependent additions", Loop.ADDITIONS, 500_000, {"TOT_CYC": Known(32, 0.95, 1.4)}),
    _loop("random branch", Loop.COIN, 1_000_000, {"BR_MSP": Known(0.5, 0.85, 1.2)}),
    _loop("scalar arithmetic", Loop.SCALARS, 2_000_000, _SCALAR_COUNTS),
    _loop("vector arithmetic", Loop.VECTORS, 2_000_000, _VECTOR_COUNTS),
]

# Replacement is not quite LRU, and page walks and prefetches add to some events.
_MISS, _MISS_OR_PREFETCH = Known(1, 0.7, 1.5), Known(1, 0.7, 3)
_L1_LINKS, _COLD_LINKS, _HANDED_LINKS, _TLB_PAGES = 4096, 65536, 256, 16384


def l1_chase() -> Work:
    known = _each("L1_DCM L1_LDM L1_TCM L2_DCR L2_DCA L2_TCA", _MISS)
    # Each chain is made on first use, which a machine without a PMU never comes to.
    chain = cache(partial(Chain, _L1_LINKS, 128))
    return Work("chase beyond L1", 2_000_000, lambda n: chain().chase(n), known, chain)


def _cold_chase() -> Work:
    chain = cache(partial(Chain, _COLD_LINKS, 256))
    known = _each("L2_LDM L3_LDM", _MISS) | _each("L2_DCM L2_TCM L3_TCA L3_TCM", _MISS_OR_PREFETCH)
    return Work(
        "chase of flushed lines",
        _COLD_LINKS,
        lambda loads: chain().chase(loads),
        known,
        lambda: chain().flush(),
    )


def _page_chase() -> Work:
    chain = cache(partial(Chain, _TLB_PAGES, 4096 + 64, huge_pages=False))
    known = _each("TLB_DM TLB_TL", Known(1, 0.6, 1.5))
    reason = "with pages this large, the TLB would hold too much of the chain"
    obstacles = dict.fromkeys(known, reason) if mmap.PAGESIZE > 4096 else {}
    return Work(
        "chase over pages", 200_000, lambda n: chain().chase(n), known, chain, obstacles=obstacles
    )


def _between_cpus(cpu: int) -> list[Work]:
    partner, chain = partner_of(cpu), cache(partial(Chain, _HANDED_LINKS, 128))
    other = cpu if partner is None else partner
    reads, writes = _each("HITM HITM_LOCAL CL_XFER", _MISS), {"RFO": _MISS}
    moves, obstacles = {"CPU_MIGRATIONS": Known(1, 0.95, 1.05)}, {}
    if any(kind.core.name.startswith("zen") for kind in core_kinds()):
        obstacles["CL_XFER"] = "Zen counts no transfer within a core complex"
    if partner is None:
        reason = "it needs a second CPU in this socket, with an L2 cache of its own"
        obstacles = dict.fromkeys(reads | writes | moves, reason)

    def hand_over(name: str, writing: bool, known: dict[str, Known]) -> Work:
        def run(lines: int) -> None:
            chain().hand_over(lines, writing, other)

        return Work(name, 100 * _HANDED_LINKS, run, known, chain, obstacles=obstacles)

    return [
        Work("moves", 40, partial(_migrate, cpus=(cpu, other)), moves, obstacles=obstacles),
        hand_over("reading handed-over lines", False, reads),
        hand_over("writing handed-over lines", True, writes),
    ]


def all_work(cpu: int) -> list[Work]:
    """This is called before the thread is bound to `cpu`, while it can see the other CPUs."""
    return [*_LOOPS, l1_chase(), _cold_chase(), _page_chase(), *_between_cpus(cpu)]

"""Workloads with known counts, and what each preset should read for one round of each."""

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


class ExpectedCount(NamedTuple):
    """The count for one round, and the least and the greatest multiple of it that agree."""

    per_round: float
    low: float = 0.99
    high: float = 1.01


@dataclass(frozen=True)
class Workload:
    name: str
    rounds: int
    run: Callable[[int], object]
    expected: Mapping[str, ExpectedCount]
    prepare: Callable[[], object] = lambda: None  # before each run, and not counted
    command: Callable[[int], list[str]] | None = None
    obstacles: Mapping[str, str] = field(default_factory=dict)  # why an event cannot be tried


def _for_all(names: str, expected: ExpectedCount) -> dict[str, ExpectedCount]:
    return dict.fromkeys(names.split(), expected)


def _exactly(**counts: int) -> dict[str, ExpectedCount]:
    return {name: ExpectedCount(count) for name, count in counts.items()}


def _loop(name: str, loop: Loop, rounds: int, expected: Mapping[str, ExpectedCount]) -> Workload:
    return Workload(name, rounds, loop.run, expected, command=loop.command)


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
_MIX_COUNTS |= {name: ExpectedCount(count, 0.95, 1.1) for name, count in _MIX_ACCESSES.items()}
_SCALAR_COUNTS = _exactly(FP_INS=3, FP_OPS=3, DP_OPS=2, SP_OPS=1, BR_PRC=1)
_VECTOR_COUNTS = _exactly(FP_OPS=10, DP_OPS=2, SP_OPS=8, VEC_INS=3, VEC_DP=1, VEC_SP=2)

MIX = _loop("integer loop", Loop.MIX, 4_000_000, _MIX_COUNTS)
PAGES = _loop(
    "new pages",
    Loop.PAGES,
    min(4000, (64 << 20) // mmap.PAGESIZE),
    _for_all("PAGE_FAULTS MINOR_FAULTS", ExpectedCount(1, 0.98, 1.02)),
)
# The scheduler's clock leaves out the time that a VM's host took, and perf's does not.
SPIN = Workload("timed spin", 40_000_000, _spin, {"TASK_CLOCK": ExpectedCount(1, 0.9, 1.25)})
_LOOPS = [
    SPIN,
    PAGES,
    Workload("sleeps", 50, _sleep, {"CTX_SWITCHES": ExpectedCount(1, 0.9, 1.5)}),
    MIX,
    # A busy sibling thread can delay an addition, and nothing can hasten one.
    _loop(
        "dependent additions", Loop.ADDITIONS, 500_000, {"TOT_CYC": ExpectedCount(32, 0.95, 1.4)}
    ),
    _loop("random branch", Loop.COIN, 1_000_000, {"BR_MSP": ExpectedCount(0.5, 0.85, 1.2)}),
    _loop("scalar arithmetic", Loop.SCALARS, 2_000_000, _SCALAR_COUNTS),
    _loop("vector arithmetic", Loop.VECTORS, 2_000_000, _VECTOR_COUNTS),
]

# Replacement is not quite LRU, and page walks and prefetches add to some events.
_MISS = ExpectedCount(1, 0.7, 1.5)
_MISS_OR_PREFETCH = ExpectedCount(1, 0.7, 3)
_L1_LINKS = 4096
_COLD_LINKS = 65536
_HANDED_LINKS = 256
_TLB_PAGES = 16384


def _lazy_chain(links: int, stride: int, huge_pages: bool = True) -> Callable[[], Chain]:
    """The chain is made on first use, which a machine without a PMU never comes to."""
    return cache(partial(Chain, links, stride, huge_pages=huge_pages))


def l1_chase() -> Workload:
    chain = _lazy_chain(_L1_LINKS, 128)
    return Workload(
        "chase beyond L1",
        rounds=2_000_000,
        run=lambda loads: chain().chase(loads),
        expected=_for_all("L1_DCM L1_LDM L1_TCM L2_DCR L2_DCA L2_TCA", _MISS),
        prepare=chain,
    )


def _cold_chase() -> Workload:
    chain = _lazy_chain(_COLD_LINKS, 256)
    expected = _for_all("L2_LDM L3_LDM", _MISS)
    expected |= _for_all("L2_DCM L2_TCM L3_TCA L3_TCM", _MISS_OR_PREFETCH)
    return Workload(
        "chase of flushed lines",
        rounds=_COLD_LINKS,
        run=lambda loads: chain().chase(loads),
        expected=expected,
        prepare=lambda: chain().flush(),
    )


def _page_chase() -> Workload:
    chain = _lazy_chain(_TLB_PAGES, 4096 + 64, huge_pages=False)
    expected = _for_all("TLB_DM TLB_TL", ExpectedCount(1, 0.6, 1.5))
    obstacles = {}
    if mmap.PAGESIZE > 4096:
        reason = "with pages this large, the TLB would hold too much of the chain"
        obstacles = dict.fromkeys(expected, reason)
    return Workload(
        "chase over pages",
        rounds=200_000,
        run=lambda loads: chain().chase(loads),
        expected=expected,
        prepare=chain,
        obstacles=obstacles,
    )


def _workloads_on_two_cpus(cpu: int) -> list[Workload]:
    partner = partner_of(cpu)
    other = cpu if partner is None else partner
    chain = _lazy_chain(_HANDED_LINKS, 128)
    reads = _for_all("HITM HITM_LOCAL CL_XFER", _MISS)
    writes = {"RFO": _MISS}
    moves = {"CPU_MIGRATIONS": ExpectedCount(1, 0.95, 1.05)}
    obstacles = {}
    if partner is None:
        reason = "it needs a second CPU in this socket, with an L2 cache of its own"
        obstacles = dict.fromkeys(reads | writes | moves, reason)
    elif any(kind.core.name.startswith("zen") for kind in core_kinds()):
        obstacles["CL_XFER"] = "Zen counts no transfer within a core complex"

    def hand_over(name: str, expected: dict[str, ExpectedCount], writing: bool) -> Workload:
        return Workload(
            name,
            rounds=100 * _HANDED_LINKS,
            run=lambda lines: chain().hand_over(lines, writing, other),
            expected=expected,
            prepare=chain,
            obstacles=obstacles,
        )

    return [
        Workload("moves", 40, partial(_migrate, cpus=(cpu, other)), moves, obstacles=obstacles),
        hand_over("reading handed-over lines", reads, writing=False),
        hand_over("writing handed-over lines", writes, writing=True),
    ]


def all_workloads(cpu: int) -> list[Workload]:
    """Call this before the thread is bound to `cpu`, while it can still see the other CPUs."""
    return [*_LOOPS, l1_chase(), _cold_chase(), _page_chase(), *_workloads_on_two_cpus(cpu)]

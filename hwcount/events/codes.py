"""The numbers that select an event, and perf's generic names for some."""

from itertools import product
from typing import NamedTuple

from hwcount.kernel.perf.attr import TYPE_CACHE, TYPE_HARDWARE, TYPE_SOFTWARE


class EventCode(NamedTuple):
    config: int
    config1: int = 0
    config2: int = 0
    type: int | None = None  # None: that of the core's own PMU


_HARDWARE = (
    "cycles cpu-cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches branch-instructions",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend idle-cycles-frontend",
    "stalled-cycles-backend idle-cycles-backend",
    "ref-cycles",
)
_SOFTWARE = (
    "cpu-clock",
    "task-clock",
    "page-faults faults",
    "context-switches cs",
    "cpu-migrations migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
)
_CACHES = ("L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node")
_CACHE_OUTCOMES = {
    **{"loads": 0x000, "stores": 0x001, "prefetches": 0x002},
    **{"load-misses": 0x100, "store-misses": 0x101, "prefetch-misses": 0x102},
}

GENERIC = {
    name: EventCode(config, type=kind)
    for kind, entries in ((TYPE_HARDWARE, _HARDWARE), (TYPE_SOFTWARE, _SOFTWARE))
    for config, names in enumerate(entries)
    for name in names.split()
} | {
    f"{cache}-{outcome}": EventCode(number | bits << 8, type=TYPE_CACHE)
    for (number, cache), (outcome, bits) in product(enumerate(_CACHES), _CACHE_OUTCOMES.items())
}

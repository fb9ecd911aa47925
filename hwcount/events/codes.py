"""The numbers that select an event, and perf's generic names for some."""

from typing import NamedTuple

from hwcount.kernel.perf.attr import TYPE_CACHE, TYPE_HARDWARE, TYPE_SOFTWARE


class EventCode(NamedTuple):
    config: int
    config1: int = 0
    config2: int = 0
    type: int | None = None  # None: that of the core's own PMU


# In the order of their codes. A second word is another name for the same event.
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
# The operation is in the second byte of the code, and whether it missed is in the third.
_CACHE_OUTCOMES = {
    "loads": 0x00000,
    "stores": 0x00100,
    "prefetches": 0x00200,
    "load-misses": 0x10000,
    "store-misses": 0x10100,
    "prefetch-misses": 0x10200,
}


def _generic_codes() -> dict[str, EventCode]:
    codes = {}
    for event_type, events in ((TYPE_HARDWARE, _HARDWARE), (TYPE_SOFTWARE, _SOFTWARE)):
        for config, names in enumerate(events):
            for name in names.split():
                codes[name] = EventCode(config, type=event_type)
    for number, cache in enumerate(_CACHES):
        for outcome, bits in _CACHE_OUTCOMES.items():
            codes[f"{cache}-{outcome}"] = EventCode(number | bits, type=TYPE_CACHE)
    return codes


GENERIC = _generic_codes()

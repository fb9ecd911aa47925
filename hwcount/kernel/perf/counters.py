"""The C core's counters of the calling thread. See csrc/native/counters.h."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked
from hwcount.kernel.perf.attr import Attr
from hwcount.kernel.process.rusage import UsageFigure
from hwcount.kernel.shared.count_kinds import ModelSettings

MAX_GROUP_COUNTERS: int = lib.HWC_MAX_GROUP
_CLOCK_WORDS: int = lib.HWC_CLOCK_WORDS
_COUNTER_WORDS: int = lib.HWC_COUNTER_WORDS

# Both take a region's handle, and return 0 or a negative errno.
enter_region: Callable[[Any], int] = lib.hwc_region_enter
leave_region: Callable[[Any], int] = lib.hwc_region_leave
reference_ticks: Callable[[], int] = lib.hwc_reference_ticks

# The fields of a struct hwc_counter_spec, which tells the C core how to read one counter.
CounterSpec: TypeAlias = dict[str, Any]
SpecGroups: TypeAlias = Sequence[Sequence[CounterSpec]]


def perf_spec(attr: Attr) -> CounterSpec:
    return {"method": lib.HWC_READ_PERF, "attr": attr.pack()}


def rusage_spec(figure: UsageFigure) -> CounterSpec:
    return {"method": lib.HWC_READ_RUSAGE, "figure": figure}


def model_spec(kind: int, settings: ModelSettings) -> CounterSpec:
    return {"method": lib.HWC_READ_MODEL, "kind": kind, "settings": settings.members()}


def flatten_specs(groups: SpecGroups) -> list[CounterSpec]:
    """Returns the specs as the C core takes them: in one list, with each group's size."""
    specs = []
    for leader, *members in groups:
        specs.append({**leader, "group_size": 1 + len(members)})
        specs += members
    return specs


class CounterReading(NamedTuple):
    """A count with its times in nanoseconds. It ran for less than it was enabled if the kernel
    multiplexed it. A counter that is never multiplexed may leave both times at 0."""

    value: int
    enabled: int
    running: int

    def plus(self, other: "CounterReading") -> "CounterReading":
        return CounterReading(
            self.value + other.value, self.enabled + other.enabled, self.running + other.running
        )

    def minus(self, other: "CounterReading") -> "CounterReading":
        return CounterReading(
            self.value - other.value, self.enabled - other.enabled, self.running - other.running
        )


def reading_words(counters: int) -> int:
    """Returns the number of words in the C core's reading of that many counters."""
    return _CLOCK_WORDS + _COUNTER_WORDS * counters


def split_words(words: Sequence[int]) -> tuple[int, list[CounterReading]]:
    """Returns the clock in nanoseconds and each counter, from the words of a reading."""
    starts = range(_CLOCK_WORDS, len(words), _COUNTER_WORDS)
    return words[0], [CounterReading(*words[start : start + _COUNTER_WORDS]) for start in starts]


class ThreadCounters:
    """Counters of the calling thread, which run from now until they are closed or collected."""

    def __init__(self, groups: SpecGroups) -> None:
        specs = flatten_specs(groups)
        opened = ffi.new("struct hwc_counters **")
        checked(lib.hwc_counters_open(opened, specs, len(specs)))
        self.handle = ffi.gc(opened[0], lib.hwc_counters_close)
        self.words = reading_words(len(specs))
        self._reading = ffi.new("int64_t[]", self.words)
        self._unsigned_reading = ffi.cast("uint64_t *", self._reading)

    def read(self) -> list[int]:
        checked(lib.hwc_counters_read(self.handle, self._unsigned_reading))
        words: list[int] = ffi.unpack(self._reading, self.words)
        return words

    @property
    def system_reads(self) -> int:
        return int(lib.hwc_counters_system_reads(self.handle))

    def close(self) -> None:
        ffi.release(self.handle)


class RegionAccumulator:
    """One thread's running totals for one region. They stay readable after its counters close."""

    def __init__(self, words: int) -> None:
        self._total = ffi.new("int64_t[]", words)
        self._region = ffi.new("struct hwc_region *")
        self._region.total = ffi.cast("uint64_t *", self._total)

    def handle(self, counters: ThreadCounters) -> Any:
        """Returns what `enter_region` and `leave_region` take. It keeps `counters` open."""
        self._region.counters = counters.handle

        def release(region: Any, _kept_alive: object = (self, counters)) -> None:
            lib.hwc_region_close(region)

        return ffi.gc(self._region, release)

    def read(self) -> tuple[int, list[int]]:
        """Returns the calls and the sum of their readings, at one instant. Any thread may ask."""
        words = ffi.new("int64_t[]", len(self._total))
        calls = lib.hwc_region_read(self._region, ffi.cast("uint64_t *", words), len(words))
        return calls, list(words)

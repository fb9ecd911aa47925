"""Uses all the C code. test_sanitizers.py runs this with the sanitizers built in."""

import os
import sys
import threading
from pathlib import Path

import hwcount
from hwcount.kernel import _native

runtime, perf_data, reused_heap, regions, signals, instrumented = sys.argv[1:]
assert b"__asan_init" in Path(_native.__file__).read_bytes()


def work():
    return len([bytes(5000) for _ in range(20_000)]) + sum(range(3 * 10**6))


marks = hwcount.Regions("PAGE_FAULTS", "TASK_CLOCK")
with hwcount.count() as counts, hwcount.sample("PAGE_FAULTS", period=10) as sampled:
    thread = threading.Thread(target=marks("outer")(marks("inner")(work)))
    thread.start()
    thread.join()
assert counts["PAGE_FAULTS"] and marks["inner"]["PAGE_FAULTS"] and len(sampled.samples)
for source in ("timer", "signal"):
    with hwcount.sharing(source=source) as profile:
        work()
    assert profile.total
for file in Path(perf_data).glob("*.data"):
    assert hwcount.load(file).total

os.environ["LD_PRELOAD"] = runtime  # it cannot come late, with dlopen
assert len(hwcount.stat([regions, "pages"], per_thread=True).regions) == 4
del os.environ["LD_PRELOAD"]
for command, options in (
    ([reused_heap], {"source": "timer"}),
    ([regions, "phases"], {"source": "timer"}),
    ([signals], {"source": "signal"}),
    ([instrumented], {}),
    ([instrumented], {"cache": "32K,8", "line_size": 128}),
):
    profile = hwcount.sharing(command, **options)
    assert profile.status == 0 and profile.total, profile
print("done")

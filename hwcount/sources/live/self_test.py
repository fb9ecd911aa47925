"""A brief test of the hardware source, since events can open and still give nothing of use."""

import os
import time
from collections.abc import Collection
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column
from hwcount.data.access_ops import READ, WRITE
from hwcount.errors import SourceUnavailable
from hwcount.kernel.known_work import KnownMisses
from hwcount.kernel.perf.attr import EventKey
from hwcount.kernel.perf.drain import RingDrainer
from hwcount.kernel.perf.refusals import NO_LOCKED_MEMORY, explain_refusal
from hwcount.kernel.perf.rings import RingMemoryError, Rings
from hwcount.kernel.process.threads import call_in_new_thread
from hwcount.sources.live.sampler import Sampler
from hwcount.sources.live.spool import Spool
from hwcount.sources.stream.spe import spe_operations

_FIRST_TRY_SECONDS = 0.03
_SECOND_TRY_SECONDS = 0.2
_MIN_SAMPLES = 3
_MAX_UNDERCOUNT_FACTOR = 256


class _SampledLoop(NamedTuple):
    samples: Column  # only those at the loop's addresses
    codes: list[EventKey]  # indexed by a sample's event
    loads: int  # that the loop really made

    def samples_of(self, code: EventKey) -> Column:
        events = [event for event, other in enumerate(self.codes) if other == code]
        samples: Column = self.samples[np.isin(self.samples["event"], events)]
        return samples


def _spooled_samples(spool: Spool, has_aux: bool) -> Column:
    if has_aux:
        return np.concatenate([spe_operations(chunk).records for chunk in spool.chunks()])
    return np.concatenate([chunk.samples for chunk in spool.chunks()])


def _sample_loop(sampler: Sampler, cpu: int, seconds: float) -> _SampledLoop:
    """Samples a loop of known misses on the CPU to which the calling thread is pinned."""
    loop = KnownMisses()
    with ExitStack() as cleanup:
        spool = cleanup.enter_context(closing(Spool(sampler)))
        drainer = RingDrainer(spool.layout, spool.file, reads_maps=False)
        cleanup.callback(drainer.close)
        rings = cleanup.enter_context(Rings(sampler.groups, [0], [cpu], aux=sampler.has_aux))
        cleanup.callback(drainer.close)  # again, so that it stops before the rings go
        spool.learn_events(rings)
        drainer.start(rings.handles, follows_threads=False)

        rings.enable()
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            loop.run()
        rings.disable()
        drainer.close()
        samples = _spooled_samples(spool, sampler.has_aux)
    in_loop = np.isin(samples["address"], np.array(loop.addresses, np.uint64))
    return _SampledLoop(samples[in_loop], [attr.code for attr in spool.layout.attrs], loop.loads)


def _silence_error(sampler: Sampler, missed: str) -> SourceUnavailable:
    return SourceUnavailable(
        f"the {sampler.name} source's events open, but in a test they did not sample the "
        f"{missed} of a known loop"
    )


def _measure_undercounts(sampler: Sampler, cpu: int, seconds: float) -> dict[EventKey, float]:
    """Returns how many loads there were for each one that a load event counted."""
    loop = _sample_loop(sampler, cpu, seconds)
    if len(loop.samples) < _MIN_SAMPLES:
        raise _silence_error(sampler, "addresses")
    undercounts = {}
    for code in sampler.operations.keys() & loop.codes:
        samples = loop.samples_of(code)
        operation = sampler.operations[code]
        if len(samples) < _MIN_SAMPLES:
            raise _silence_error(sampler, "stores" if operation == WRITE else "loads")
        if operation == READ:
            counted = max(int(samples["period"].sum()), 1)
            undercounts[code] = min(max(loop.loads / counted, 1), _MAX_UNDERCOUNT_FACTOR)
    return undercounts


def _test_on_cpu(sampler: Sampler, cpu: int) -> dict[EventKey, float]:
    try:
        try:
            return _measure_undercounts(sampler, cpu, _FIRST_TRY_SECONDS)
        except SourceUnavailable:
            return _measure_undercounts(sampler, cpu, _SECOND_TRY_SECONDS)
    except RingMemoryError as error:
        raise SourceUnavailable(NO_LOCKED_MEMORY) from error
    except OSError as error:
        raise SourceUnavailable(explain_refusal(error)) from error


def _test_on_any_of(sampler: Sampler, cpus: list[int]) -> dict[EventKey, float]:
    """Pins the calling thread to the first CPU that it may use, and tests there. It measures
    nothing if they are all outside its cpuset."""
    for cpu in cpus:
        try:
            os.sched_setaffinity(0, {cpu})
        except OSError:
            continue
        return _test_on_cpu(sampler, cpu)
    return {}


def _cpus_of_each_kind(sampler: Sampler, cpus: set[int]) -> list[list[int]]:
    """Returns the CPUs for each distinct set of events that the sampler opens on them.

    Those on which this thread may already run come first, since others may be another rank's.
    """
    own = os.sched_getaffinity(0)
    cpus_by_events: dict[object, list[int]] = {}
    for cpu in sorted(cpus - sampler.unsampled_cpus, key=lambda cpu: (cpu not in own, -cpu)):
        events = tuple(tuple(group) for group in sampler.groups(cpu))
        cpus_by_events.setdefault(events, []).append(cpu)
    return list(cpus_by_events.values())


def self_test(sampler: Sampler, target_cpus: Collection[int] = ()) -> dict[EventKey, float]:
    """Samples a loop on each kind of core that this thread or the target may use, and raises
    SourceUnavailable if that fails.

    Intel's load event sees only a random few of the loads. The result says by how much each such
    event fell short of the loop's true count.
    """
    undercounts: dict[EventKey, float] = {}
    for cpus in _cpus_of_each_kind(sampler, os.sched_getaffinity(0).union(target_cpus)):
        # A thread of its own, so that the caller's affinity stays as it is.
        undercounts |= call_in_new_thread(partial(_test_on_any_of, sampler, cpus))
    return undercounts

"""A brief trial of the hardware source, since events can open and still give nothing of use."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np

from hwcount._util.columns import Column
from hwcount.data.access_ops import READ, WRITE
from hwcount.errors import SourceUnavailable
from hwcount.kernel.perf.attr import EventKey
from hwcount.kernel.perf.drain import RingDrainer
from hwcount.kernel.perf.known_misses import KnownMisses
from hwcount.kernel.perf.refusals import NO_LOCKED_MEMORY, explain_refusal
from hwcount.kernel.perf.rings import RingMemoryError, Rings
from hwcount.sources.live.sampler import Sampler
from hwcount.sources.live.spool import Spool
from hwcount.sources.stream.spe import spe_records

_TRIAL_SECONDS = (0.03, 0.2)  # the longer one is for when the first fails
_MIN_SAMPLES = 3
_MAX_UNDERCOUNT = 256


def _sample_loop(sampler: Sampler, cpu: int, seconds: float) -> tuple[Column, list[EventKey], int]:
    """Returns the samples at the loop's addresses, the codes that their events index, and how many
    loads the loop made. This pins the calling thread."""
    os.sched_setaffinity(0, {cpu})
    loop = KnownMisses()
    with ExitStack() as cleanup:
        spool = cleanup.enter_context(closing(Spool(sampler)))
        pump = cleanup.enter_context(
            closing(RingDrainer(spool.layout, spool.file, reads_maps=False))
        )
        rings = cleanup.enter_context(Rings(sampler.groups, [0], [cpu], aux=sampler.has_aux))
        cleanup.callback(pump.close)  # before its rings go
        spool.learn_events(rings)
        pump.start(rings.handles, follows_threads=False)
        rings.enable()
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            loop.run()
        rings.disable()
        pump.close()
        chunks = spool.chunks()
        samples = np.concatenate(
            [spe_records(c)[0] if sampler.has_aux else c.samples for c in chunks]
        )
    codes = [attr.code for attr in spool.layout.attrs]
    return (
        samples[np.isin(samples["address"], np.array(loop.addresses, np.uint64))],
        codes,
        loop.loads,
    )


def _of_event(samples: Column, codes: list[EventKey], code: EventKey) -> Column:
    numbers = [number for number, other in enumerate(codes) if other == code]
    own: Column = samples[np.isin(samples["event"], numbers)]
    return own


def _silent(sampler: Sampler, missed: str) -> SourceUnavailable:
    return SourceUnavailable(
        f"the {sampler.source} source's events open, but in a test they did not sample the "
        f"{missed} of a known loop"
    )


def _undercounts(sampler: Sampler, cpu: int, seconds: float) -> dict[EventKey, float]:
    """Returns how many loads there were for each one that a load event counted."""
    samples, codes, loads = _sample_loop(sampler, cpu, seconds)
    if len(samples) < _MIN_SAMPLES:
        raise _silent(sampler, "addresses")
    undercounts = {}
    for code in sampler.operations.keys() & codes:
        own, operation = _of_event(samples, codes, code), sampler.operations[code]
        if len(own) < _MIN_SAMPLES:
            raise _silent(sampler, "stores" if operation == WRITE else "loads")
        if operation == READ:
            counted = max(int(own["period"].sum()), 1)
            undercounts[code] = min(max(loads / counted, 1), _MAX_UNDERCOUNT)
    return undercounts


def _test_on(sampler: Sampler, cpu: int) -> dict[EventKey, float]:
    brief, longer = _TRIAL_SECONDS
    try:
        try:
            return _undercounts(sampler, cpu, brief)
        except SourceUnavailable:
            return _undercounts(sampler, cpu, longer)
    except RingMemoryError as error:
        raise SourceUnavailable(NO_LOCKED_MEMORY) from error
    except OSError as error:
        raise SourceUnavailable(explain_refusal(error)) from error


def self_test(sampler: Sampler) -> dict[EventKey, float]:
    """Samples a loop on each kind of core, and raises SourceUnavailable if that fails.

    Intel's load event sees only a random few of the loads. The result says by how much each such
    event fell short of the loop's true count.
    """
    kinds = {
        tuple(map(tuple, sampler.groups(cpu))): cpu
        for cpu in sorted(os.sched_getaffinity(0) - sampler.unsampled_cpus)
    }
    undercounts: dict[EventKey, float] = {}
    with ThreadPoolExecutor(1) as own_thread:  # so that the caller's affinity stays as it is
        for cpu in kinds.values():
            undercounts |= own_thread.submit(_test_on, sampler, cpu).result()
    return undercounts

"""The watcher's thread is hwcount's, and would make a program with one thread seem to have two."""

from dataclasses import replace

import numpy as np

from hwcount.data.recording import Recording


def without_thread(recording: Recording, tid: int) -> Recording:
    if scheduling := recording.scheduling:
        lives = scheduling.lives.take(scheduling.lives.tid != tid)
        recording = replace(recording, scheduling=scheduling._replace(lives=lives))
    catalogue = recording.catalogue
    is_kept = np.array([thread.tid != tid for thread in catalogue.threads], bool)
    if is_kept.all():
        return recording
    new_threads = np.cumsum(is_kept, dtype=np.int32) - 1
    has_sample = is_kept[recording.samples.thread]
    new_samples = np.cumsum(has_sample, dtype=np.int32) - 1
    has_access = has_sample[recording.accesses.sample]

    samples = recording.samples.take(has_sample)
    accesses = recording.accesses.take(has_access)
    intervals = recording.run_intervals.take(is_kept[recording.run_intervals.thread])
    if loads := recording.placed_loads:
        loads = loads.take(has_sample[loads.sample])
        loads = replace(loads, sample=new_samples[loads.sample])
    return replace(
        recording,
        catalogue=replace(catalogue, threads=[one for one in catalogue.threads if one.tid != tid]),
        samples=replace(samples, thread=new_threads[samples.thread]),
        accesses=replace(accesses, sample=new_samples[accesses.sample]),
        access_blocks=recording.access_blocks[has_access],
        access_paths=recording.access_paths[has_access],
        run_intervals=replace(intervals, thread=new_threads[intervals.thread]),
        hardware=None if recording.hardware is None else recording.hardware.take(has_sample),
        placed_loads=loads,
    )

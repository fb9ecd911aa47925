"""Jobs whose ranks are made-up recordings."""

from dataclasses import replace

from synthetic import analysed, with_catalogue

import hwcount


def job_of(folder, recordings, **options):
    """Rank n runs on the host node<n>."""
    files = [folder / f"{rank}.hwc" for rank in range(len(recordings))]
    for rank, made in enumerate(recordings):
        run = replace(made.catalogue.run, rank=rank, host=f"node{rank}")
        analysed(with_catalogue(made, run=run)).save(files[rank])
    return hwcount.merge(files, **options)


def with_many_ranks(job, count):
    """Returns a job that repeats these ranks, without the time that reading so many files takes."""
    parts = []
    for number in range(count):
        rank, summary = job._parts[number % len(job.ranks)]
        parts.append((replace(rank, rank=number, host=f"node{number // 8}"), summary))
    return type(job)(parts, job._sources, job._min_share, {}, job._reopen)

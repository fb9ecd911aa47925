"""Which of a recording's objects a finding is about."""

import numpy as np

from hwcount.analysis.classify.line_accesses import objects_of
from hwcount.analysis.results import Finding
from hwcount.data.objects import DataObject
from hwcount.data.recording import Recording


def object_of_finding(recording: Recording, finding: Finding) -> DataObject | None:
    """Returns the object that the finding's busiest access touched in this recording."""
    catalogue, accesses = recording.catalogue, recording.accesses
    busiest = finding.accesses[0]
    rows = np.flatnonzero(accesses.address == np.uint64(busiest.address))
    pids = np.array([thread.pid for thread in catalogue.threads])
    rows = rows[pids[recording.samples.thread[accesses.sample[rows]]] == busiest.pid]
    numbers: list[int] = np.unique(objects_of(recording, rows)).tolist()
    objects = [catalogue.objects[number] for number in numbers]
    if len(objects) > 1:  # blocks from several sites had this address, one after another
        site = finding.object.allocated_at
        objects = [one for one in objects if (one.site.label if one.site else None) == site]
    return objects[0] if objects else None

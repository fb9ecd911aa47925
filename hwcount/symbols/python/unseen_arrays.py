"""The note for an array that NumPy allocated and the watcher never saw."""

from dataclasses import replace

import numpy as np

from hwcount.data.recording import Recording

NUMPY_MODULE = "_multiarray_umath"
_UNSEEN = (
    "Some NumPy arrays have no name, because hwcount's watcher did not see them in a variable. It "
    "misses temporary arrays, and does not look in attributes, in containers, or in a function "
    "that uses `locals` or `vars`. To name an array, assign it to a global as well."
)


def with_unseen_arrays_noted(recording: Recording) -> Recording:
    catalogue, blocks = recording.catalogue, recording.blocks
    is_numpys = [NUMPY_MODULE in (one.module or "") for one in catalogue.code]
    chains = [
        chain
        for chain in np.unique(blocks.allocation).tolist()
        if any(is_numpys[call] for call in catalogue.call_chains[chain][:1])
    ]
    objects = list(catalogue.objects)
    for number in np.unique(blocks.object[np.isin(blocks.allocation, chains)]).tolist():
        objects[number] = replace(objects[number], why_no_site=_UNSEEN)
    return replace(recording, catalogue=replace(catalogue, objects=objects))

"""What the hardware said of where each sampled access found its line."""

import numpy as np

from hwcount._util.columns import Column
from hwcount.analysis.results import MemoryTotals
from hwcount.data.data_source import LOCAL, REMOTE, DataSources
from hwcount.data.recording import Recording


def from_other_cores(recording: Recording, samples: Column) -> Column:
    """Whether each of these samples is known to have taken its line from another core."""
    if recording.hardware is None:
        return np.zeros(len(samples), bool)
    sources = DataSources(recording.hardware.data_source[samples])
    found: Column = (sources.hitm | sources.peer) != 0
    return found


def memory_totals(recording: Recording, samples: Column | slice) -> MemoryTotals:
    if recording.hardware is None:
        return MemoryTotals()
    hardware, capabilities = recording.hardware.take(samples), recording.catalogue.run.capabilities
    sources = DataSources(hardware.data_source)
    latencies = hardware.latency[~sources.stores & (hardware.latency > 0)]
    hitm, peer = (
        np.bincount(far, minlength=REMOTE + 1).tolist() for far in (sources.hitm, sources.peer)
    )
    return MemoryTotals(
        loads=int(sources.loads.sum()),
        stores=int(sources.stores.sum()),
        latency=float(latencies.mean()) if len(latencies) else None,
        hitm_local=hitm[LOCAL] if capabilities.hitm else None,
        hitm_remote=hitm[REMOTE] if capabilities.hitm else None,
        peer_local=peer[LOCAL] if capabilities.peer else None,
        peer_remote=peer[REMOTE] if capabilities.peer else None,
    )

"""The further checks that a run of memory samples must pass to be clean."""

from hwcount.analysis.classify import thresholds
from hwcount.analysis.classify.hardware import came_from_another_core
from hwcount.analysis.classify.reasons import FALSE, Classes
from hwcount.analysis.verdict.sufficiency import Sufficiency
from hwcount.analysis.verdict.weights import Weights
from hwcount.data.data_source import DataSources
from hwcount.data.doubts import Cause
from hwcount.data.recording import Recording
from hwcount.data.tables import HardwareInfo


def check_memory_samples(
    recording: Recording,
    hardware: HardwareInfo,
    classes: Classes,
    weights: Weights,
    found: Sufficiency,
) -> None:
    """Adds its doubts and remarks to `found`."""
    accesses = recording.accesses
    sources = DataSources(hardware.data_source)
    contended = classes.of_access >= FALSE
    if not sources.stores.any():
        message = "No stores were sampled, so hwcount cannot see threads that only write to a line."
        found.add_doubt(Cause.TOO_FEW_SAMPLES, message)

    unclassified = came_from_another_core(hardware.data_source[accesses.sample]) & ~contended
    count = int(unclassified.sum())
    doubtful_count = max(
        thresholds.MIN_DOUBTFUL_TRANSFERS,
        thresholds.NOTABLE_UNJUDGED_PART * int(sources.loads.sum()),
    )
    if count >= doubtful_count and weights.may_matter(unclassified):
        found.add_doubt(
            Cause.UNCLASSIFIED,
            f"{count:,} loads took their cache line from another core. Other threads have too few "
            "samples on those lines to tell true sharing from false.",
        )

    if (accesses.size[contended] == 0).any():
        found.remarks.append(
            "The width of some accesses is unknown, because hwcount could not read their "
            "instructions. Only their first bytes were compared."
        )

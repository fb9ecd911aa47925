"""The one place where the analysis asks what kind of recording it has."""

from hwcount.analysis.evidence.base import BaseEvidence
from hwcount.analysis.evidence.memory_samples import MemorySampleEvidence
from hwcount.analysis.evidence.model_counts import ModelEvidence
from hwcount.analysis.evidence.samples import SampleEvidence
from hwcount.data.capabilities import Evidence
from hwcount.data.recording import Recording

_CLASSES: dict[Evidence, type[BaseEvidence]] = {
    Evidence.CLOCK_SAMPLES: SampleEvidence,
    Evidence.MEMORY_SAMPLES: MemorySampleEvidence,
    Evidence.MODEL_COUNTS: ModelEvidence,
}


def evidence_of(recording: Recording) -> BaseEvidence:
    return _CLASSES[recording.catalogue.run.capabilities.evidence](recording)

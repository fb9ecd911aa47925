"""The words of a risk."""

from collections.abc import Sequence

from hwcount.analysis.risks.placements import Alignment, Placement
from hwcount.data.recording import Recording


def field_name(recording: Recording, access: int) -> str:
    """A bare offset would not say which of two neighbours it is in."""
    field = recording.field(access)
    if field is None:
        return hex(int(recording.accesses.address[access]))
    return recording.object_of(access).title + field if field.startswith("+") else field


def condition(placement: Placement, alignments: Sequence[Alignment], line_size: int) -> str:
    """`alignments` are those of the blocks that would meet."""
    shift = placement.shift
    opening = "Threads would share a cache line"
    if placement.line_size != line_size:
        opening += f" on a CPU with lines of {placement.line_size} bytes"
        if not shift:
            return f"{opening}."
        opening += ","
    opening += f" if the data lay {shift} bytes further on"
    if all(alignment.is_known for alignment in alignments):
        step = max(alignment.step for alignment in alignments)
        return f"{opening}, which its alignment of {step} bytes allows."
    return f"{opening}, which can happen unless it is aligned to {placement.line_size} bytes."

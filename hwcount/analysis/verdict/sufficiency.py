"""Whether a run saw enough for the absence of findings to mean something.

The checks themselves are in the `*_doubts` modules.
"""

from dataclasses import dataclass, field

from hwcount.data.doubts import Cause, Doubt
from hwcount.data.run import Run

NOTHING_CHOSEN = "Nothing was seen in the chosen part of the run."


@dataclass(frozen=True)
class Sufficiency:
    coverage: float | None
    doubts: list[Doubt]  # any one of them rules out "clean"
    remarks: list[str] = field(default_factory=list)  # these leave the verdict alone
    caveats: list[str] = field(default_factory=list)  # so do these, which qualify the counts
    not_measured: str | None = None  # why there are no counts

    def add_doubt(self, cause: Cause, message: str, serious: bool = True) -> None:
        """Adds a doubt, or only a remark if it is not serious."""
        if serious:
            self.doubts.append(Doubt(cause, message))
        else:
            self.remarks.append(message)

    def for_part(self) -> "Sufficiency":
        """Returns a copy to add to, since a part of a run is no better known than the run."""
        return Sufficiency(self.coverage, [*self.doubts], [*self.remarks], [*self.caveats])


def why_not_parallel(run: Run) -> str:
    """Returns a sentence to follow one about threads that did not run at the same time."""
    if run.cpus == 1:
        return "The program was allowed only one CPU."
    return "Either they took turns, or the other CPUs were busy."

"""The doubts of recordings from before doubts were stored, which have them as notes."""

import re
from dataclasses import replace

from hwcount.data.doubts import Cause, Doubt
from hwcount.data.run import Run

_CAUSES = {
    r"Later samples were dropped: .*": Cause.DROPPED,
    r".* is truncated or damaged; this is the part that is whole\.": Cause.DROPPED,
    r"Programs that it started left the emulator, .*": Cause.UNSEEN_CODE,
    r"The signal source cannot reach this program: .*": Cause.UNSEEN_CODE,
}


def with_doubts_from_notes(run: Run) -> Run:
    doubts, notes = list(run.doubts), []
    for note in run.notes:
        causes = [cause for pattern, cause in _CAUSES.items() if re.fullmatch(pattern, note)]
        if causes:
            doubts.append(Doubt(causes[0], note))
        else:
            notes.append(note)
    return replace(run, doubts=doubts, notes=notes)

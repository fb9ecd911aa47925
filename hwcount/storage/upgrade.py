"""What brings an older recording up to date, where a default in the schema is not enough.

Each step sees for itself whether a file needs it. A new one is added to `upgrade_catalogue` if the
catalogue is all that it needs, and otherwise to `upgrade_recording`.
"""

import re
from collections.abc import Collection
from dataclasses import replace

from hwcount.data.capabilities import Evidence
from hwcount.data.doubts import Cause
from hwcount.data.recording import Recording
from hwcount.storage.old_repeats import proven_repeats
from hwcount.storage.schema import StoredCapabilities, StoredCatalogue, StoredDoubt, StoredRun
from hwcount.storage.table_schema import HARDWARE, MISS_ROWS

_NOTES_THAT_ARE_DOUBTS = {
    r"Later samples were dropped: .*": Cause.DROPPED,
    r".* is truncated or damaged; this is the part that is whole\.": Cause.DROPPED,
    r"Programs that it started left the emulator, .*": Cause.UNSEEN_CODE,
    r"The signal source cannot reach this program: .*": Cause.UNSEEN_CODE,
}


def _doubts_from_notes(run: StoredRun) -> None:
    """Turns into doubts the notes by which a file without doubts tells of missing evidence."""
    for note in list(run.notes):
        for pattern, cause in _NOTES_THAT_ARE_DOUBTS.items():
            if re.fullmatch(pattern, note):
                run.notes.remove(note)
                run.doubts.append(StoredDoubt(cause, note))
                break


def _capabilities_from_name(run: StoredRun, members: Collection[str]) -> StoredCapabilities:
    """Returns the capabilities that the source's name and the file's tables imply."""
    folders = {member.partition("/")[0] for member in members}
    evidence = Evidence.CLOCK_SAMPLES
    if MISS_ROWS.folder in folders:
        evidence = Evidence.MODEL_COUNTS
    elif HARDWARE.folder in folders:
        evidence = Evidence.MEMORY_SAMPLES
    return StoredCapabilities(
        evidence,
        latency="latency" in run.knows,
        hitm="hitm" in run.knows,
        peer="peer" in run.knows,
        undercounts_loads=run.source == "pebs",
        fixed_rate=run.source == "signal",
        infers_pauses=run.source == "signal",
        needs_preload=run.source == "signal",
        reports_by_calls=run.source == "compiled",
        emulates=run.source == "emulated",
    )


def upgrade_catalogue(catalogue: StoredCatalogue, members: Collection[str]) -> None:
    run = catalogue.run
    if run.capabilities is None:
        _doubts_from_notes(run)
        run.capabilities = _capabilities_from_name(run, members)
    if run.capabilities.evidence == Evidence.MODEL_COUNTS:
        run.typical_gap_ns = None  # such a file has a 1 that means nothing


def fill_in_for_older_readers(catalogue: StoredCatalogue) -> None:
    """Sets the keys that releases without capabilities need, since they read this version too."""
    run = catalogue.run
    run.typical_gap_ns = run.typical_gap_ns or 1
    run.knows = [name for name in ("latency", "hitm", "peer") if getattr(run.capabilities, name)]


def upgrade_recording(recording: Recording, members: Collection[str]) -> Recording:
    """Returns the recording with the columns that can be worked out from its others."""
    if recording.model and MISS_ROWS.member(MISS_ROWS.columns["repeated"]) not in members:
        miss_rows = replace(recording.model.miss_rows, repeated=proven_repeats(recording))
        return replace(recording, model=recording.model._replace(miss_rows=miss_rows))
    return recording

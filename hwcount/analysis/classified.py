"""From a recording to a view of it: the classes of its accesses, corrected by replays."""

from dataclasses import replace

import numpy as np

from hwcount._util.columns import Column
from hwcount._util.progress import Progress
from hwcount.analysis.classify.reasons import FALSE, TRUE, Reason, classes_of, with_reason
from hwcount.analysis.evidence.choose import evidence_of
from hwcount.analysis.options import Options
from hwcount.analysis.replay.choice import Replay
from hwcount.analysis.verdict.findings import FindingMaker
from hwcount.analysis.verdict.selection import LeftOut, objects_to_report
from hwcount.analysis.views import Replays, View
from hwcount.data.recording import Recording


def _corrected(reasons: Column, addresses: Column, result: Replay) -> Column:
    """Sharing is false if the advised change ends it, and true if no change does."""
    classes = classes_of(reasons)
    if result.fix.change == "none":
        return with_reason(reasons, classes == FALSE, Reason.REPLAY_TRUE)
    cured = np.isin(addresses, np.array(result.cured_addresses, np.uint64))
    shared = np.isin(addresses, np.array(result.shared_addresses, np.uint64))
    reasons = with_reason(reasons, cured & (classes == TRUE), Reason.REPLAY_FALSE)
    return with_reason(reasons, shared & (classes == FALSE), Reason.REPLAY_TRUE)


def _with_replays(view: View, progress: Progress) -> View:
    recording, classes = view.recording, view.classes
    maker = FindingMaker(view)
    reasons = classes.reasons.copy()
    results: list[Replay] = []
    numbers = np.full(len(reasons), -1, np.int32)
    for number, rows in objects_to_report(view, maker.contended, LeftOut()):
        progress("Trying other layouts", None)
        result = maker.replay(number, rows, maker.neighbour_rows(number, rows))
        reasons[rows] = _corrected(reasons[rows], recording.accesses.address[rows], result)
        numbers[rows] = len(results)
        results.append(result)
    return replace(
        view, classes=replace(classes, reasons=reasons), replays=Replays(results, numbers)
    )


def classify_recording(recording: Recording, options: Options, progress: Progress) -> View:
    line_size = options.line_size or recording.catalogue.run.line_size
    classes = evidence_of(recording).classify(line_size, progress)
    return _with_replays(View(recording, classes, options), progress)

"""The advice for a finding: what meets on its lines, what to change, and what that gains."""

from hwcount.analysis.advice.edits import describe_edit, type_name
from hwcount.analysis.advice.interpreted import advise_on_python_object, pad_shared_buffer
from hwcount.analysis.advice.subject import AdviceInput, join_names
from hwcount.analysis.advice.true_sharing import advise_on_true_sharing
from hwcount.analysis.replay.uses import Use, grouped, weight_of

_MIN_READ_MOSTLY_PART = 0.1  # of the object's uses


def _elements_meet(finding: AdviceInput) -> str:
    name, size = finding.array_name, finding.target.stride
    elements = f"elements of {name}" if name else "elements"
    if not name and finding.changed_type and finding.changed_type.members:
        elements = f"objects of type {type_name(finding.changed_type)}"  # in an array or not
    return f"Threads use different {size}-byte {elements} on one cache line."


def _slices_meet(finding: AdviceInput) -> str:
    target, name = finding.target, finding.array_name or "the data"
    if target.is_interleaved:
        return f"The threads' parts of {name} alternate within its cache lines."
    slice_ = f"{target.stride}-byte slice" if target.stride else "slice"
    return f"Each thread has its own {slice_} of {name}, and the slices meet within a cache line."


def _read_mostly_uses(finding: AdviceInput) -> list[Use]:
    """Returns the uses of data that nobody writes, unless that is just one writer's own data."""
    writers = {use.thread for use in finding.replay.uses if use.writes}
    reads = []
    for uses in grouped(finding.own_uses, lambda use: use.address):
        threads = {use.thread for use in uses}
        if not any(use.writes for use in uses) and (len(threads) > 1 or not threads <= writers):
            reads += uses
    is_enough = weight_of(reads) >= _MIN_READ_MOSTLY_PART * weight_of(finding.own_uses)
    return reads if is_enough else []


def _fields_meet(finding: AdviceInput) -> str:
    read = finding.field_names(_read_mostly_uses(finding))
    written = finding.field_names(use for use in finding.own_uses if use.writes)
    if read and written:
        return f"Read-mostly data, {read}, shares a cache line with writes to {written}."
    fields = finding.field_names(finding.own_uses)
    return f"Threads use {fields if ' and ' in fields else 'different bytes'} on one cache line."


def _objects_meet(finding: AdviceInput) -> str:
    recording = finding.recording
    objects = [recording.object_of(access) for access in finding.separated]
    if all(found.storage == "heap" for found in objects):
        return "Separate heap blocks share a cache line."
    if all(found.storage == "global" and not found.is_unnamed_area for found in objects):
        names = join_names(found.label for found in objects)
        if " and " in names:
            return f"The variables {names} share a cache line."
    return "Separate objects share a cache line."


def _gain(finding: AdviceInput) -> str:
    replay = finding.replay
    threads = f"the {replay.threads} threads" if replay.threads > 1 else "the threads"
    return f"With {threads} that ran, that removes {replay.fix.saves:.0%} of the line transfers."


def _what_stays_shared(finding: AdviceInput) -> str:
    addresses, shared = finding.recording.accesses.address, set(finding.replay.shared_addresses)
    uses = [use for use in finding.own_uses if int(addresses[use.access]) in shared]
    uses = uses or [use for use in finding.own_uses if use.is_true]
    if not uses:
        return "The rest is true sharing."
    names = finding.field_names(uses) or "the same bytes"
    return f"The rest is true sharing of {names}. {advise_on_true_sharing(finding, uses)}"


def advise(finding: AdviceInput) -> str:
    if finding.language == "python":
        return advise_on_python_object(finding)
    change = finding.target.change
    if change == "none":
        remedy = advise_on_true_sharing(finding, finding.own_uses)
        return f"Padding will not help: the threads use the same bytes. {remedy}"
    what_meets = {
        "pad_elements": _elements_meet,
        "pad_slices": _slices_meet,
        "separate_fields": _fields_meet,
        "separate_objects": _objects_meet,
    }[change]
    edit = pad_shared_buffer if finding.language == "javascript" else describe_edit
    sentences = [what_meets(finding), edit(finding), _gain(finding)]
    if finding.is_mixed:
        sentences.append(_what_stays_shared(finding))
    return " ".join(sentences)

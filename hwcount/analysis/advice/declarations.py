"""The declarations that a fix changes, for a patch to find in the source."""

from dataclasses import replace

from hwcount.analysis.advice.subject import AdviceInput, is_users_record, unqualified_name
from hwcount.analysis.results import Alignment, Edit
from hwcount.data.code import Frame
from hwcount.data.types import Layout

_PATCHED_LANGUAGES = ("c", "c++", "rust", "go")
_NO_TYPE = "its type is not known"


def _allocation(finding: AdviceInput, access: int) -> tuple[Frame, ...]:
    """Returns the user's calls that allocated the block at an access, the innermost first."""
    recording = finding.recording
    chain = int(recording.blocks.allocation[recording.access_blocks[access]])
    site = recording.object_of(access).site
    frames = recording.catalogue.frames(chain) or ([site] if site else [])
    return tuple(frame for frame in frames if frame.line and not frame.library)


def _of_record(finding: AdviceInput, record: Layout, access: int) -> Alignment:
    return Alignment(
        what="type",
        name=unqualified_name(record),
        declared=record.declared,
        fields=tuple(member.name for member in record.members if member.name),
        storage=finding.recording.object_of(access).storage,
        allocation=_allocation(finding, access),
    )


def _of_object(finding: AdviceInput, access: int) -> Alignment | str:
    """Returns the reason, if no declaration moves the object to a line of its own."""
    found = finding.recording.object_of(access)
    is_c = finding.language in ("c", "c++")
    if is_c and found.storage == "global":
        if not found.declared or found.declared.library:
            return f"the debug information does not say where you declare {found.label}"
        return Alignment("variable", found.label, found.declared)
    if record := finding.whole_record(access):
        return _of_record(finding, record, access)
    if is_c and (allocation := _allocation(finding, access)):
        return Alignment("blocks", found.title, storage="heap", allocation=allocation)
    return f"{found.title} has no type of its own to align, so its uses would have to change"


def _alignments(finding: AdviceInput) -> list[Alignment | str]:
    target, changed = finding.target, finding.changed_type
    if target.change == "none":
        return ["it is true sharing, which no layout removes"]
    if finding.language not in _PATCHED_LANGUAGES:
        return ["patches are written only for C, C++, Rust and Go"]
    if target.change == "pad_slices":
        return ["moving the threads' slices apart changes how the array is indexed"]
    if target.change == "separate_objects":
        return [_of_object(finding, access) for access in finding.separated]
    if not changed:
        return [_NO_TYPE]
    if (payload := finding.payload_of(changed)) and is_users_record(payload):
        return [_of_record(finding, payload, target.access)]
    if not is_users_record(changed):
        return [f"padding elements of {changed.name} takes a new type, so their uses would change"]
    if target.members and finding.language == "rust":
        return ["Rust aligns a field only through a new type, so its uses would change"]
    return [replace(_of_record(finding, changed, target.access), members=target.members)]


def edit_of(finding: AdviceInput) -> Edit:
    alignments = _alignments(finding)
    if obstacles := [one for one in alignments if isinstance(one, str)]:
        return Edit(finding.language, obstacle=obstacles[0])
    files = {finding.own_frame(use).file for use in finding.own_uses}
    return Edit(
        finding.language,
        alignments=tuple(dict.fromkeys(one for one in alignments if isinstance(one, Alignment))),
        files=tuple(sorted(filter(None, files))),
    )

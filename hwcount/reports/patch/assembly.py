"""The patch for all of a run's findings, with a heading that says what it does and leaves out."""

from pathlib import Path
from typing import NamedTuple

from hwcount._util.file_kinds import PATCH_MARK
from hwcount._util.plain_text import harmless
from hwcount.analysis.results import Alignment, Edit, Finding, Summary
from hwcount.reports.patch.c_allocations import Allocations
from hwcount.reports.patch.c_declarations import Aligner
from hwcount.reports.patch.diffs import unified_diff
from hwcount.reports.patch.records import find_record
from hwcount.reports.patch.rust_and_go import align_in_rust, pad_in_go
from hwcount.reports.patch.sources import Folder, NoPatch, Replacement


class Patch(NamedTuple):
    notes: list[str]  # one for each finding
    diff: str

    @property
    def text(self) -> str:
        """Bytes that are not UTF-8 stand in it as the "surrogateescape" handler has them."""
        usage = "Apply it with `patch -p1`." if self.diff else "It changes nothing."
        heading = [f"{PATCH_MARK} {usage}", *(f"# {note}" for note in self.notes)]
        return "".join(f"{line}\n" for line in heading) + self.diff

    @property
    def content(self) -> bytes:
        return self.text.encode(errors="surrogateescape")


def _align(
    folder: Folder, edit: Edit, wanted: Alignment, line_size: int, allocations: Allocations
) -> list[Replacement]:
    aligner = Aligner(edit.language, line_size)
    if wanted.what == "blocks":
        allocations.align_blocks(wanted)
        return []
    if wanted.what == "variable" and (declared := wanted.declared):
        return aligner.variable(folder.read(declared.file), declared.name, declared.line)
    record = find_record(folder, edit, wanted)
    if edit.language == "rust":
        return align_in_rust(record, line_size)
    if edit.language == "go":
        return pad_in_go(folder, record, wanted, line_size)
    changes = aligner.record(record, wanted)
    allocations.follow_type(wanted, record.source, record.name)
    return changes


def _patch_finding(folder: Folder, edit: Edit, line_size: int) -> tuple[list[Replacement], str]:
    """Returns the changes, and the end of a sentence about them. It makes all of them or none."""
    if edit.obstacle:
        raise NoPatch(edit.obstacle)
    allocations = Allocations(folder, edit.language, line_size)
    changes = []
    for wanted in edit.alignments:
        changes += _align(folder, edit, wanted, line_size, allocations)
    changes += allocations.changes
    if not changes:
        raise NoPatch("the source already has the alignment or the padding")
    files = ", ".join(sorted({change.source.name for change in changes}))
    return changes, " ".join([f"is patched in {files}.", *dict.fromkeys(allocations.notes)])


def _title(number: int, finding: Finding) -> str:
    name = finding.object.name or finding.object.allocated_at
    return f"Finding {number} ({name})" if name else f"Finding {number}"


def make_patch(summary: Summary) -> Patch:
    """Reads the source files under the current folder as they are now."""
    folder = Folder(Path.cwd())
    changes: list[Replacement] = []
    notes = []
    for number, finding in enumerate(summary.findings, 1):
        try:
            own, outcome = _patch_finding(folder, finding.edit, summary.line_size)
            changes += own
        except NoPatch as reason:
            outcome = f"has no patch: {reason}."
        notes.append(harmless(f"{_title(number, finding)} {outcome}"))
    return Patch(notes or ["There is no finding to patch."], unified_diff(changes))

"""Finding the definition of a struct or a class in the source."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from hwcount.analysis.results import Alignment, Edit
from hwcount.reports.patch.sources import Folder, NoPatch, Source

_ATTRIBUTE = r"(?:__attribute__|alignas)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\[\[[^\]]*\]\]"
_C_HEAD = (
    rf"\b(?P<keyword>struct|class|union)\b(?:\s*(?:{_ATTRIBUTE}))*\s*(?:(?:\w+::)*(?P<name>\w+)\b\s*)?"
    r"(?:<[^;{}()]*>\s*)?(?:final\s*)?(?::[^;{}()]*)?(?P<opener>\{)"
)
_HEADS = {
    "rust": r"(?:\bpub\s*(?:\([^()]*\)\s*)?)?"
    r"\b(?P<keyword>struct)\s+(?P<name>\w+)[^;{(]*(?P<opener>[{(])",
    "go": r"\b(?P<name>\w+)(?:\[[^\]\n]*\])?[ \t]+(?P<keyword>struct)\s*(?P<opener>\{)",
}
_MAX_FILES_SEARCHED = 2000


class Record(NamedTuple):
    source: Source
    name: str  # empty if it has none
    start: int
    after_keyword: int
    opener: int
    closer: int

    @property
    def tail(self) -> str:
        """What follows the closing brace in C: attributes, and the names that it declares."""
        return self.source.code[self.closer + 1 :].partition(";")[0]

    @property
    def outline(self) -> str:
        """The file's code with all blanked out but the record's own members.

        Brackets within it stay, but not what they hold.
        """
        kept, depth = [" " * (self.opener + 1)], 0
        for character in self.source.code[self.opener + 1 : self.closer]:
            depth -= character in ")]}"
            kept.append(character if depth == 0 or character == "\n" else " ")
            depth += character in "([{"
        return "".join(kept)


def _records_in(source: Source, language: str) -> Iterator[Record]:
    for head in re.finditer(_HEADS.get(language, _C_HEAD), source.code):
        opener = head.start("opener")
        with suppress(NoPatch):  # the branches of an #if may each open a brace
            closer = source.closer_of(opener)
            yield Record(
                source, head["name"] or "", head.start(), head.end("keyword"), opener, closer
            )


def bare_name(name: str) -> str:
    """Returns a type's name without its keyword, its package and its arguments."""
    return re.split(r"[ .]|::", re.split(r"[<\[]", name)[0])[-1]


def _has_fields(record: Record, wanted: Alignment) -> bool:
    words = set(re.findall(r"\w+", record.source.code[record.opener : record.closer]))
    # A tuple's fields have only numbers, and the compiler adds a pointer to virtual functions.
    return all(name in words for name in wanted.fields if name.isidentifier())


def _has_name(record: Record, wanted: Alignment, language: str) -> bool:
    name = bare_name(wanted.name)
    if wanted.declared and wanted.declared.name:
        return record.name == bare_name(wanted.declared.name)
    is_typedef = language in ("c", "c++") and name in re.findall(r"\w+", record.tail)
    return record.name == name or is_typedef


def _files_to_search(folder: Folder, edit: Edit) -> list[Source]:
    """Without a declaration's place, these are the files that use the data and their package's."""
    sources, refusals = [], []
    for file in edit.files:
        try:
            sources.append(folder.read(file))
        except NoPatch as refusal:
            refusals.append(refusal)
    if refusals and not sources:
        raise refusals[0]
    for source in sources[:]:
        path = folder.root / source.name
        near = path.parent.glob("*.go") if edit.language == "go" else iter(())
        if edit.language == "rust":
            crate = next((one for one in path.parents if one.name == "src"), None)
            near = crate.rglob("*.rs") if crate else path.parent.glob("*.rs")
        for other in islice(near, _MAX_FILES_SEARCHED):
            with suppress(NoPatch):
                sources.append(folder.read(other))
    return list(dict.fromkeys(sources))


def find_record(folder: Folder, edit: Edit, wanted: Alignment) -> Record:
    declared = wanted.declared
    sources = [folder.read(declared.file)] if declared else _files_to_search(folder, edit)
    records = [record for source in sources for record in _records_in(source, edit.language)]
    alike = [record for record in records if _has_fields(record, wanted)]
    found = [record for record in alike if _has_name(record, wanted, edit.language)]
    if declared:
        line_at = sources[0].line_at
        found = [
            record
            for record in (found if declared.name else alike)
            if line_at(record.start) <= declared.line <= line_at(record.opener)
            and bool(record.name) == bool(declared.name)
        ]
        if not found:
            raise NoPatch(
                f"{sources[0].name}:{declared.line} does not define {wanted.name}: the file has "
                "changed since the build, or a macro writes the definition"
            )
    elif len(found) > 1:  # other programs in the folder may have a type of that name
        users = {(folder.root / file).resolve() for file in edit.files}
        found = [one for one in found if folder.root / one.source.name in users] or found
    if len(found) != 1:
        count = "more than one definition" if found else "no definition"
        raise NoPatch(f"{count} of {wanted.name} was found in the files near its uses")
    return found[0]

"""Aligning a type, a member or a variable in C and C++."""

import re

from hwcount.analysis.results import Alignment
from hwcount.reports.patch.records import Record, bare_name
from hwcount.reports.patch.sources import NoPatch, Replacement, Source, insertion

_DECLARATOR = r"(?<![\w.]){name}\b(?P<lengths>(?:\s*\[[^\]]*\])*)(?=\s*(?:[;,={{(]|__attribute__))"
_ACCESS_LABEL = r"\b(?:public|protected|private)\s*:"
# These are on one line, since an earlier one may hold a macro that is no part of the declaration.
_PLAIN_SPECIFIERS = re.compile(r"[\w \t:*&<>]+")
_NOT_A_TYPE = re.compile(r"\b(return|else|template|typedef|using|register)\b")
_USUAL_LINE_BYTES = 64  # what a macro for an alignment is likely to stand for
_PACKING = re.compile(r"^\s*#\s*pragma\s+pack\b", re.MULTILINE)


class Aligner:
    def __init__(self, language: str, line_size: int) -> None:
        self._language = language
        self._line_size = line_size
        self._attribute = f"__attribute__((aligned({line_size})))"

    def _specifier(self, source: Source) -> str:
        """A header may be read as both C and C++, which spell the standard's way differently."""
        if self._language == "c":
            return f"_Alignas({self._line_size})" if source.name.endswith(".c") else self._attribute
        may_be_c = source.name.endswith(".h") and not re.search(r"::|\bclass\b", source.code)
        return self._attribute if may_be_c else f"alignas({self._line_size})"

    def _is_aligned(self, code: str) -> bool:
        sizes = re.findall(r"(?:[aA]lignas|aligned)\s*\(\s*(\d+)\s*\)", code)
        return any(int(size) >= self._line_size for size in sizes)

    def _align_declarator(
        self, source: Source, outline: str, declarator: re.Match[str]
    ) -> list[Replacement]:
        """`outline` is the code in which it was found."""
        ends = list(re.finditer(rf"[;{{}}]|{_ACCESS_LABEL}", outline[: declarator.start()]))
        start = ends[-1].end() if ends else 0
        before = outline[start : declarator.start()]
        start += len(before) - len(before.lstrip())
        after = outline[declarator.end() :].partition(";")[0]
        if "," not in before + after and self._is_aligned(
            source.code[start : declarator.end() + len(after)]
        ):
            return []
        # A specifier in front would apply to every name of the declaration, or to a type that it
        # defines. The attribute after one name applies only to that.
        follows_a_body = bool(ends) and ends[-1][0] == "}" and not re.search(r"\w", before)
        is_alone = "," not in re.sub(r"\{[^{}]*\}|\([^()]*\)", "", after)
        is_plain = _PLAIN_SPECIFIERS.fullmatch(source.text, start, declarator.start())
        if is_alone and is_plain and not follows_a_body:
            return [insertion(source, start, f"{self._specifier(source)} ")]
        return [insertion(source, declarator.end(), f" {self._attribute}")]

    def _member(self, record: Record, name: str) -> list[Replacement]:
        outline = record.outline
        found = [
            declarator
            for declarator in re.finditer(_DECLARATOR.format(name=re.escape(name)), outline)
            if outline[declarator.end() :].lstrip()[0] != "("
            and _is_declared_at(outline, declarator.start())
        ]
        if len(found) != 1:
            raise NoPatch(
                f"the type at {record.source.place(record.start)} has no one plain member {name}"
            )
        return self._align_declarator(record.source, outline, found[0])

    def _whole_type(self, record: Record, wanted: Alignment) -> list[Replacement]:
        source = record.source
        if self._is_aligned(source.code[record.start : record.opener]):
            return []
        specifier = self._specifier(source)
        if specifier.startswith("_Alignas"):  # which C allows only on a member
            try:
                return self._member(record, "".join(wanted.fields[:1]) or "?")
            except NoPatch:
                specifier = self._attribute
        return [insertion(source, record.after_keyword, f" {specifier}")]

    def record(self, record: Record, wanted: Alignment) -> list[Replacement]:
        _check_free_layout(record, wanted, self._line_size)
        if wanted.members:
            return [change for name in wanted.members for change in self._member(record, name)]
        return self._whole_type(record, wanted)

    def variable(self, source: Source, name: str, line: int) -> list[Replacement]:
        found = source.matches_on_line(_DECLARATOR.format(name=re.escape(name)), line)
        found = [one for one in found if _is_declared_at(source.code, one.start())]
        if len(found) != 1:
            raise NoPatch(
                f"{source.name}:{line} does not define {name}: the file has changed since the "
                "build, or a macro writes the definition"
            )
        return self._align_declarator(source, source.code, found[0])


def _is_declared_at(code: str, position: int) -> bool:
    """Returns whether the name there follows a type, and is not part of an expression."""
    statement = re.sub(_ACCESS_LABEL, ";", code[code.rfind(";", 0, position) + 1 : position])
    statement = re.split(r"[;{](?![^{]*\})", statement)[-1]
    if re.search(r"\)\s*:(?!:)[^}]*$|\)\s*:(?!:).*,\s*$", statement, re.DOTALL):
        return False  # it is in a constructor's list of initialisers
    is_in_brackets = statement.count("(") != statement.count(")")
    own_part = re.split(r"[,}]", statement)[-1]
    has_type = bool(re.search(r"\w", statement)) or statement.strip().endswith(("}", ","))
    return (
        has_type and not is_in_brackets and "=" not in own_part and not _NOT_A_TYPE.search(own_part)
    )


def _check_free_layout(record: Record, wanted: Alignment, line_size: int) -> None:
    source = record.source
    head = source.code[record.start : record.opener]
    if _PACKING.search(source.text) or re.search(r"(?i)packed", f"{head} {record.tail}"):
        raise NoPatch(f"{wanted.name} may be packed, so that something relies on its layout")
    names = "|".join(map(re.escape, filter(None, [record.name, bare_name(wanted.name)])))
    assertion = rf"[sS]tatic_assert\s*\([^;]*\b(sizeof|offsetof)\s*\([^;()]*\b({names})\b"
    if found := re.search(assertion, source.code):
        raise NoPatch(f"{source.place(found.start())} asserts the present layout of {wanted.name}")
    # A variable may not ask for less alignment than its type has.
    for found in re.finditer(rf"[aA]lignas\s*\((\w+)\)[\w\s]*\b({names})\s+\w", source.code):
        asked = int(found[1]) if found[1].isdecimal() else _USUAL_LINE_BYTES
        if asked < line_size:
            raise NoPatch(f"{source.place(found.start())} asks for a smaller alignment")

"""Making malloc and calloc return blocks that start a cache line."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from hwcount.analysis.results import Alignment
from hwcount.data.code import Frame
from hwcount.reports.patch.records import bare_name
from hwcount.reports.patch.sources import Folder, NoPatch, Replacement, Source, insertion

_CALL = (
    r"(?<![\w.>:])(?:std::|::)?(malloc|calloc|realloc|aligned_alloc|posix_memalign|memalign)\s*\("
)
_FIXED_SIZEOF = (
    r"\bsizeof\s*\(\s*((?:(?:unsigned|signed|char|short|int|long|float|double|size_t|u?int\w+_t)"
    r"\s*)+|[\w\s:]+\*+\s*)\)"
)
_RAW_MEMORY = r"_cast\s*<|operator\s+new|(\bnew|<)\s*(unsigned\s+|std::)?(char|byte|u?int8_t)\b"
_RECORD = r"\b(?:struct|class|union)\s*(\w*)[^;{}()]*\{"
_ZEROING_NAME = "calloc_aligned"
_ZEROING_FUNCTION = """\
#include <stdlib.h>
#include <string.h>

/* Like calloc, but the block has cache lines of its own. */
static inline void *{name}(size_t count, size_t size)
{{
    if (size && count > ((size_t)-1 - {spare}) / size)
        return NULL;
    size_t bytes = (count * size + {spare}) / {line_size} * {line_size};
    void *block = aligned_alloc({line_size}, bytes);
    return block ? memset(block, 0, bytes) : NULL;
}}
"""


class Call(NamedTuple):
    source: Source
    function: str
    start: int
    opener: int
    closer: int

    @property
    def arguments(self) -> str:
        return self.source.code[self.opener + 1 : self.closer]


def _call(source: Source, found: re.Match[str]) -> Call:
    return Call(source, found[1], found.start(), found.end() - 1, source.closer_of(found.end() - 1))


def _statement_at(source: Source, line: int) -> str:
    return "\n".join(source.code.split("\n")[line - 1 :]).partition(";")[0]


def _follows_the_type(source: Source, code: str) -> bool:
    """Returns whether a size is worked out with sizeof, there or in a variable that it uses.

    That of a number or a pointer does not count, since it will not grow.
    """
    code, everywhere = (re.sub(_FIXED_SIZEOF, "", text) for text in (code, source.code))
    names = "|".join(re.findall(r"(?<![\w.>])[A-Za-z_]\w*", code))
    assigned = rf"\b({names})\s*=(?![^;]*alloc)[^;]*\bsizeof\b"
    return "sizeof" in code or bool(names and re.search(assigned, everywhere))


def _with_holders(sources: Iterable[Source], names: Sequence[str]) -> list[str]:
    """Adds the names of the records that have one of these types as a member, at any depth."""
    bodies = {}
    for source in sources:
        for found in re.finditer(_RECORD, source.code):
            closer = source.closer_of(found.end() - 1)
            alias = re.match(r"\s*(\w+)\s*;", source.code[closer + 1 :])
            for name in filter(None, (found[1], alias and alias[1])):
                bodies[name] = source.code[found.end() : closer]
    known = list(names)
    for name in known:  # it grows meanwhile
        member = rf"\b{re.escape(name)}\s+\w"
        known += [
            one for one, body in bodies.items() if one not in known and re.search(member, body)
        ]
    return known


def _after_includes(call: Call) -> int:
    """Returns a place for a function, which is outside any braces and any #if but a guard."""
    source, depth, places = call.source, 0, []
    guards = 0 if re.search(r"\.(c|cc|cpp|cxx)$", source.name) else 1
    for found in re.finditer(
        r"(?m)^\ufeff?[ \t]*#[ \t]*(if|endif|include).*\n", source.text[: call.start]
    ):
        depth += {"if": 1, "endif": -1}.get(found[1], 0)
        code = source.code[: found.end()]
        is_code = source.text.count("/*", 0, found.end()) <= source.text.count("*/", 0, found.end())
        is_between_items = code.count("{") == code.count("}") and code.rstrip()[-1:] in (
            "",
            ";",
            "}",
        )
        if found[1] == "include" and depth <= guards and is_code and is_between_items:
            places.append(found.end())
    if not places or _ZEROING_NAME in source.code:
        raise NoPatch(f"there is no place in {source.name} for an aligned calloc")
    return places[-1]


class Allocations:
    """Collects the changes to one finding's allocations, and what is left for the user to do."""

    def __init__(self, folder: Folder, language: str, line_size: int) -> None:
        self._folder = folder
        self._language = language
        self._line_size = line_size
        self.changes: list[Replacement] = []
        self.notes: list[str] = []

    def _calls_at(self, site: Frame) -> list[Call]:
        source = self._folder.read(site.file or "")
        return [_call(source, found) for found in source.matches_on_line(_CALL, site.line or 0)]

    def _align(self, call: Call, rounds_up: bool) -> None:
        source, size = call.source, self._line_size
        arguments = source.text[call.opener + 1 : call.closer]
        if call.function == "calloc":
            function = _ZEROING_FUNCTION.format(name=_ZEROING_NAME, line_size=size, spare=size - 1)
            function = function.replace("\n", source.newline)
            self.changes.append(insertion(source, _after_includes(call), function))
            text = f"{_ZEROING_NAME}({arguments})"
        elif call.function != "malloc":
            raise NoPatch(f"{source.place(call.start)} allocates with {call.function}")
        elif rounds_up:
            text = f"aligned_alloc({size}, (({arguments}) + {size - 1}) / {size} * {size})"
        else:
            text = f"aligned_alloc({size}, {arguments})"
        self.changes.append(Replacement(source, call.start, call.closer + 1, text))
        self.notes.append("aligned_alloc needs C11 or C++17.")

    def align_blocks(self, wanted: Alignment) -> None:
        site = wanted.allocation[0]
        calls = self._calls_at(site)
        if len(calls) != 1:
            raise NoPatch(f"its type is not known, and {site.label} has no one call of malloc")
        if re.fullmatch(r"[\s,]*([a-z_]\w*[\s,]*)+", calls[0].arguments):
            raise NoPatch(f"its type is not known, and {site.label} may allocate other things too")
        self._align(calls[0], rounds_up=True)

    def _check_size(self, wanted: Alignment) -> None:
        """A larger type would overrun a block of a fixed size."""
        for frame in wanted.allocation:
            source = self._folder.read(frame.file or "")
            if _follows_the_type(source, _statement_at(source, frame.line or 0)):
                return
            # Only a wrapper, which passes a parameter on, leaves the size to its caller.
            if not re.search(r"[(,]\s*[a-z_]\w*\s*\)", _statement_at(source, frame.line or 0)):
                break
        raise NoPatch(
            f"{wanted.allocation[0].label} does not seem to use sizeof, so its block may be too "
            f"small for a larger {wanted.name}"
        )

    def _is_aligned(self, call: Call) -> bool:
        alignment = re.search(r"(?:^|,)\s*(\d+)\s*,", call.arguments)
        takes_alignment = "align" in call.function
        return takes_alignment and bool(alignment and int(alignment[1]) >= self._line_size)

    def _align_or_say(self, call: Call) -> None:
        if self._is_aligned(call):
            return
        if call.function in ("malloc", "calloc") and _follows_the_type(call.source, call.arguments):
            with suppress(NoPatch):
                self._align(call, rounds_up=False)
                return
        self._say(call.source.place(call.start))

    def _say(self, place: str) -> None:
        self.notes.append(
            f"The patch leaves the allocation at {place} to you: it must return memory that is "
            f"aligned to {self._line_size} bytes."
        )

    def _calls_naming(self, sources: Iterable[Source], names: Sequence[str]) -> list[Call]:
        size = rf"\bsizeof\s*\(\s*(struct\s+|union\s+)?({'|'.join(map(re.escape, names))})\s*\)"
        calls = [_call(one, found) for one in sources for found in re.finditer(_CALL, one.code)]
        return [call for call in calls if re.search(size, call.arguments)]

    def follow_type(self, wanted: Alignment, defined_in: Source, tag: str) -> None:
        """Aligns the blocks of a type that is now aligned: the finding's, and others nearby."""
        sources, calls, is_raw = {defined_in: None}, [], False
        if wanted.allocation:
            site = wanted.allocation[0]
            source = self._folder.read(site.file or "")
            sources[source], calls = None, self._calls_at(site)
            statement = _statement_at(source, site.line or 0)
            is_raw = self._language == "c" or bool(re.search(_RAW_MEMORY, statement))
            if calls or is_raw:
                self._check_size(wanted)
            if re.search(r"(?s)sizeof.*\+.*sizeof", statement):
                raise NoPatch(f"{site.label} puts {wanted.name} in one block with other data")
            if len(calls) > 1 or (not calls and is_raw):
                calls = []
                self._say(f"{source.name}:{site.line}")
        elif wanted.storage not in ("global", "stack"):
            self.notes.append(
                f"The allocation of {wanted.name} was not seen. It must be aligned to "
                f"{self._line_size} bytes, and have room for the larger type."
            )
        names = _with_holders(sources, list(filter(None, [tag, bare_name(wanted.name)])))
        for call in dict.fromkeys([*calls, *self._calls_naming(sources, names)]):
            self._align_or_say(call)
        if self._language == "c++" and wanted.storage == "heap" and not (calls or is_raw):
            self.notes.append("new and the standard containers follow the alignment from C++17 on.")
        self.notes.append(f"Any other allocation that holds {wanted.name} must be aligned too.")

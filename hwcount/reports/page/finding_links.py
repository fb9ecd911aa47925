"""Which of the page's findings an object, a cache line or a piece of code belongs to."""

from collections import defaultdict
from collections.abc import Hashable, Mapping

from hwcount.analysis.explore.annotation import AnnotatedRow, instruction_start
from hwcount.analysis.explore.finding_objects import object_of_finding
from hwcount.analysis.results import Finding, count_with_invalidations
from hwcount.data.recording import Recording


def _instruction_places(recording: Recording) -> Mapping[int, list[tuple[str | None, int]]]:
    """Returns, by address, the module and the offset at which a listing has each instruction."""
    catalogue = recording.catalogue
    places = defaultdict(list)
    for code in catalogue.code:
        start = instruction_start(catalogue.disassembly.get(code.function_id, []), code.offset)
        places[code.ip].append((code.module, code.offset if start is None else start))
    return places


class FindingLinks:
    """`findings` are those of this recording, each with its number on the page. The methods return
    such numbers."""

    def __init__(self, recording: Recording, findings: list[tuple[int, Finding]]) -> None:
        self._numbers: dict[Hashable, set[int]] = defaultdict(set)
        self._lines: dict[int, set[tuple[str, int]]] = defaultdict(set)  # with the object's title
        places = _instruction_places(recording)
        for number, finding in findings:
            if found := object_of_finding(recording, finding):
                self._numbers["object", found.title, found.storage].add(number)
                for address in finding.cache_lines:
                    self._lines[address].add((found.title, number))
            for access in filter(count_with_invalidations, finding.accesses):
                self._numbers["line", access.file, access.line].add(number)
                for place in places.get(access.ip, ()):
                    self._numbers["instruction", *place].add(number)

    def _find(self, *key: Hashable) -> list[int]:
        return sorted(self._numbers.get(key, ()))

    def of_object(self, title: str, storage: str) -> list[int]:
        return self._find("object", title, storage)

    def of_cache_line(self, address: str, object_titles: str) -> list[int]:
        """Another process may have other objects at the same address."""
        users = self._lines.get(int(address, 16), ())
        return sorted(
            {number for title, number in users if f", {title}, " in f", {object_titles}, "}
        )

    def of_code(self, module: str | None, row: AnnotatedRow) -> list[int]:
        if row.offset is None:
            return self._find("line", row.file, row.line)
        return self._find("instruction", module, row.offset)

"""An instruction's line, and the inlined calls that led to it."""

from typing import NamedTuple

from hwcount.elf.dwarf.entry import Entry
from hwcount.elf.dwarf.info import DebugInfo
from hwcount.elf.dwarf.unit import Unit
from hwcount.kernel.dwarf_scanner import Malformed
from hwcount.symbols.dwarf.entries import one_deeper, referent

_INLINED_CALL = "DW_TAG_inlined_subroutine"
_LINKAGE_NAMES = ("DW_AT_linkage_name", "DW_AT_MIPS_linkage_name")


class SourceLocation(NamedTuple):
    function: str  # as the linker would name it, if DWARF says
    file: str | None
    line: int


def _function_name(entry: Entry | None) -> str:
    """A copy of a function refers to its definition, and that to its declaration."""
    plain, depth = b"", 0
    while entry:
        for attribute in _LINKAGE_NAMES:
            if name := entry.string(attribute):
                return name.decode(errors="replace")
        plain = plain or entry.string("DW_AT_name")
        entry = referent(entry, "abstract_origin") or referent(entry, "specification")
        depth = one_deeper(depth)
    return plain.decode(errors="replace")


def _enclosing_function(entry: Entry) -> Entry | None:
    outer = entry.get_parent()
    while outer and outer.tag not in ("DW_TAG_subprogram", _INLINED_CALL):
        outer = outer.get_parent()
    return outer


class SourceLocations:
    """Looks up the instructions of one binary. It reads each inlined call only once."""

    def __init__(self, info: DebugInfo) -> None:
        self._info = info
        self._malformed: set[Unit] = set()  # or each address would have its unit scanned again
        self._calls: dict[Entry | None, tuple[str, list[SourceLocation]]] = {None: ("", [])}

    def _name_and_callers(self, innermost: Entry | None) -> tuple[str, list[SourceLocation]]:
        unread, entry = [], innermost
        while entry and entry not in self._calls:
            unread.append(entry)
            entry = _enclosing_function(entry) if entry.tag == _INLINED_CALL else None
        function, callers = self._calls[entry]
        for entry in reversed(unread):
            if entry.tag == _INLINED_CALL:
                file = entry.cu.file_path(entry.number("DW_AT_call_file"))
                line = entry.number("DW_AT_call_line") or 0
                callers = [SourceLocation(function, file, line), *callers]
            function = _function_name(entry)
            self._calls[entry] = function, callers
        return function, callers

    def _in_unit(self, unit: Unit, address: int) -> list[SourceLocation]:
        if not unit.line_table:
            return []
        # Without its .dwo file, a skeleton still has the lines, and may have the inlined calls.
        innermost = (self._info.full_unit(unit) or unit).innermost_at(address)
        function, callers = self._name_and_callers(innermost)
        return [SourceLocation(function, *unit.line_table.line_at(address)), *callers]

    def at(self, address: int) -> list[SourceLocation]:
        """Returns the innermost first, and none if DWARF does not cover the address."""
        unit = self._info.unit_at(address)
        if not unit or unit in self._malformed:
            return []
        try:
            return self._in_unit(unit, address)
        except Malformed:
            self._malformed.add(unit)
            raise

"""A binary's DWARF, by address."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np

from hwcount.elf.damage import DamageLog
from hwcount.elf.dwarf.entry import Entry
from hwcount.elf.dwarf.file import DwarfFile
from hwcount.elf.dwarf.other_files import OtherFiles, split_name
from hwcount.elf.dwarf.range_index import RangeIndex
from hwcount.elf.dwarf.unit import ADDRESS_BYTES, Unit


def _variables_by_address(unit: Unit) -> dict[int, list[int]]:
    found = defaultdict(list)
    for address, entry in unit.scanner.variables().tolist():
        found[address].append(entry)
    return found


class DebugInfo:
    """At first it reads only the top entry of each unit. It opens a .dwo file when it needs it."""

    def __init__(self, file: DwarfFile, other_files: OtherFiles, damage: DamageLog) -> None:
        self.sections = file.sections
        self._other_files = other_files
        self._damage = damage
        if supplement := other_files.supplement_of(file):
            file.supplement = supplement
        self._units = file.compile_units()
        self.full_unit = cache(self._full_unit)
        self._split_variables = cache(_variables_by_address)

    def _full_unit(self, unit: Unit) -> Unit | None:
        """Returns the unit itself, unless it is a skeleton."""
        return self._other_files.split_unit(unit) if split_name(unit) else unit

    @cached_property
    def _units_by_address(self) -> RangeIndex:
        """Not from .debug_aranges, which clang leaves out."""
        rows: list[tuple[int, int, int]] = []
        for number, unit in enumerate(self._units):
            with self._damage.noting("DWARF"):
                rows += [(*covered, number) for covered in unit.get_top_DIE().code_ranges()]
        return RangeIndex(*np.array(rows, np.uint64).reshape(-1, 3).T)

    def unit_at(self, address: int) -> Unit | None:
        """Returns the unit in the binary that covers an instruction, which may be a skeleton.

        Several may claim a function that is defined in a header. The linker keeps the first copy.
        """
        numbers = self._units_by_address.owners_at(address)
        return self._units[min(numbers)] if numbers else None

    def function_at(self, address: int) -> Entry | None:
        """Returns the function that holds an instruction, whatever is inlined there."""
        unit = self.unit_at(address)
        unit = self.full_unit(unit) if unit else None
        entry = unit.innermost_at(address) if unit else None
        while entry and entry.tag != "DW_TAG_subprogram":
            entry = entry.get_parent()
        return entry

    @cached_property
    def _variables(self) -> dict[int, list[tuple[Unit, int]]]:
        found = defaultdict(list)
        for unit in self._units:
            with self._damage.noting("DWARF"):
                for address, entry in unit.scanner.variables().tolist():
                    found[address].append((unit, entry))
        return found

    @cached_property
    def _skeletons(self) -> dict[int, list[Unit]]:
        """These are keyed by their table of addresses, which the units of one object file share."""
        found = defaultdict(list)
        for unit in filter(split_name, self._units):
            found[unit.addresses_base].append(unit)
        return found

    def _skeletons_using(self, address: int) -> Iterator[Unit]:
        """A split unit keeps its addresses in the binary, so most .dwo files can stay shut."""
        section, bases = self.sections["addr"], sorted(self._skeletons)
        table = np.frombuffer(section, "<u8", len(section) // ADDRESS_BYTES)
        for index in np.flatnonzero(table == np.uint64(address)).tolist():
            if count := bisect_right(bases, index * ADDRESS_BYTES):
                yield from self._skeletons[bases[count - 1]]

    def variables_at(self, address: int) -> Iterator[Entry]:
        """Yields the entries of the variables that start at an address."""
        for unit, offset in self._variables.get(address, ()):
            yield unit.entry(offset)
        for skeleton in self._skeletons_using(address):
            if split := self.full_unit(skeleton):
                yield from map(split.entry, self._split_variables(split).get(address, ()))

"""The further files that a binary's DWARF may refer to: .dwo, .dwp, and dwz's supplement."""

import os
from collections.abc import Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

from hwcount.elf.damage import DamageLog
from hwcount.elf.dwarf.file import DwarfFile
from hwcount.elf.dwarf.package import PackageIndex
from hwcount.elf.dwarf.unit import Unit
from hwcount.elf.sections import Sections, sections_of_file

_SUPPLEMENT_HEADER_BYTES = 3  # of .debug_sup, before the file's name


class _Package(NamedTuple):
    compile_units: PackageIndex
    type_units: PackageIndex


def split_name(unit: Unit) -> bytes:
    """Returns the name of a skeleton's .dwo file. Any other unit has none."""
    top = unit.get_top_DIE()
    return top.string("DW_AT_dwo_name") or top.string("DW_AT_GNU_dwo_name")


def _why_unusable(paths: Sequence[Path]) -> str:
    """Says what is wrong, once none of the places for a file has served."""
    for path in paths:
        if os.access(path, os.R_OK):
            return f"{path} is damaged or from another build"
        if os.access(path, os.F_OK):
            return f"{path} may not be read"
    return f"{paths[0]} is missing"


class OtherFiles:
    """`homes` are the binary and its debug file. `root` is the root folder of its process."""

    def __init__(self, homes: Sequence[Path], root: Path, damage: DamageLog) -> None:
        self._homes = homes
        self._root = root
        self._damage = damage
        self._package_paths = list(dict.fromkeys(Path(f"{home}.dwp") for home in homes))
        self._sections = cache(self._read_sections)
        self._packaged_types: dict[tuple[int, _Package], DwarfFile] = {}

    def _read_sections(self, path: Path, split: bool) -> Sections | None:
        if os.access(path, os.R_OK):
            with self._damage.ignoring(f"file {path}"):
                return sections_of_file(path, split)
        return None

    def _resolved(self, name: Path, home: Path) -> Path:
        return self._root / name.relative_to(name.anchor) if name.anchor else home.parent / name

    def supplement_of(self, file: DwarfFile) -> DwarfFile | None:
        """Returns the file that dwz moved a part of the DWARF to, if there is one."""
        name, _, build_id = bytes(file.sections[".gnu_debugaltlink"]).partition(b"\0")
        name = name or bytes(file.sections["sup"][_SUPPLEMENT_HEADER_BYTES:]).partition(b"\0")[0]
        if not name:
            return None
        # A debug file is often found through a link, and the name is relative to its real place.
        home = Path(os.path.realpath(self._homes[-1]))
        paths = [self._resolved(Path(os.fsdecode(name)), one) for one in (self._homes[-1], home)]
        for path in paths:
            sections = self._sections(path, False)
            if sections and bytes(sections[".note.gnu.build-id"]).endswith(build_id):
                return DwarfFile(sections, self._damage, file.code_start)
        self._damage.add(f"its supplementary DWARF file {_why_unusable(paths)}")
        return None

    @cached_property
    def _packages(self) -> list[_Package]:
        packages = []
        for path in self._package_paths:
            if sections := self._sections(path, True):
                with self._damage.ignoring(f"package {path}"):
                    indices = (PackageIndex(sections, name) for name in ("cu_index", "tu_index"))
                    packages.append(_Package(*indices))
        return packages

    def _packaged(self, package: _Package, sections: Sections, skeleton: Unit) -> DwarfFile:
        find_type = partial(self._packaged_type, package, skeleton)
        return DwarfFile(sections, self._damage, skeleton.file.code_start, skeleton, find_type)

    def _packaged_type(self, package: _Package, skeleton: Unit, signature: int) -> DwarfFile | None:
        key = (signature, package)
        if key not in self._packaged_types:
            if not (sections := package.type_units.sections_of(signature)):
                return None
            self._packaged_types[key] = self._packaged(package, sections, skeleton)
        return self._packaged_types[key]

    def _dwo_paths(self, skeleton: Unit) -> list[Path]:
        """Returns where the build left the file, and where it is if it moved with the binary."""
        name = Path(os.fsdecode(split_name(skeleton)))
        as_built = Path(os.fsdecode(skeleton.build_folder)) / name
        names = (as_built, name, Path(name.name))
        return [self._resolved(one, home) for one in names for home in self._homes]

    def _unit_in(self, file: DwarfFile, skeleton: Unit) -> Unit | None:
        return next((unit for unit in file.compile_units() if unit.id == skeleton.id), None)

    def split_unit(self, skeleton: Unit) -> Unit | None:
        """Returns the unit that a skeleton stands for, or None after noting why there is none."""
        for package in self._packages:
            sections = package.compile_units.sections_of(skeleton.id)
            file = self._packaged(package, sections, skeleton) if sections else None
            if file and (unit := self._unit_in(file, skeleton)):
                return unit
        paths = self._dwo_paths(skeleton)
        for path in paths:
            if sections := self._sections(path, True):
                file = DwarfFile(sections, self._damage, skeleton.file.code_start, skeleton)
                if unit := self._unit_in(file, skeleton):
                    return unit
        self._damage.add(f"its split DWARF file {_why_unusable([*paths, *self._package_paths])}")
        return None

"""What the advice for a finding is drawn from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

from hwcount.analysis.replay.choice import Replay
from hwcount.analysis.replay.layouts import Target
from hwcount.analysis.replay.uses import Use
from hwcount.analysis.results import SharedObject
from hwcount.data.access_paths import spelled_in_full
from hwcount.data.code import Frame, users_frame
from hwcount.data.recording import Recording
from hwcount.data.types import CLOSURE, Layout, Step, is_counted_block, is_subscript

_LANGUAGE_OF_FILE = {
    "c": r"\.c$",
    "c++": r"\.(cc|cpp|cxx|c\+\+|C|hh|hpp|hxx|cu)$",
    "fortran": r"(?i)\.f(or|tn|77|90|95|03|08|18)?$",
    "rust": r"\.rs$",
    "go": r"\.go$",
    "java": r"\.java$",
    "javascript": r"\.[cm]?[jt]s$",
    "numpy": r"\.pyx?$",
}
# For code without lines.
_LANGUAGE_OF_NAME = {
    "java": r"^libjvm\.so|^L[\w/$]+;|^\[java\]$",
    "javascript": r"^node(js)?$|^libnode\.so|^\[node\]$",
    "go": r"^(main|runtime|sync/atomic)\.[A-Za-z(]",
    "rust": r"^libstd-|^<?(core|alloc)::",
    "fortran": r"^libgfortran|^MAIN$",
    "numpy": r"^(lib)?python\d|\.cpython-|^__main__\b",
    "c++": r"^lib(std)?c\+\+|::",
}
# Rust's debug information does not say where a type is declared.
_RUST_LIBRARY_TYPE = re.compile(r"[(&]|String$|(\w*Cell|Option|Vec\w*|Box|Arc\w*|\w+Map)<")
_GO_LIBRARY_TYPE = re.compile(r"(sync|runtime)[./]|\[\]|string$")
_QUALIFIERS = re.compile(r"\b(const|volatile) ")


def unqualified_name(layout: Layout) -> str:
    return _QUALIFIERS.sub("", layout.name)


def is_users_record(layout: Layout) -> bool:
    """Returns whether it is a struct or the like, whose declaration the user can change."""
    if is_counted_block(layout) or layout.name == CLOSURE:
        return False
    if layout.language == "rust":
        return bool(layout.members) and not _RUST_LIBRARY_TYPE.match(layout.name)
    if layout.language == "go":
        return bool(layout.members) and not _GO_LIBRARY_TYPE.match(layout.name)
    if layout.declared:
        return not layout.declared.library
    return any(member.name for member in layout.members)


def join_names(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    if len(distinct) < 4:
        return " and ".join(filter(None, [", ".join(distinct[:-1]), *distinct[-1:]]))
    return f"{distinct[0]}, {distinct[1]} and others"


def _as_noun(field: str) -> str:
    if field.startswith("+"):
        return f"the data at {field}"
    return f"the {field}" if " count of " in field else field


def _language_among(patterns: dict[str, str], texts: list[str]) -> str | None:
    matches = (name for text in texts for name in patterns if re.search(patterns[name], text))
    return next(matches, None)


@dataclass(frozen=True)
class AdviceInput:
    recording: Recording
    replay: Replay
    object: SharedObject
    is_mixed: bool
    line_size: int
    openmp: bool

    @cached_property
    def own_uses(self) -> list[Use]:
        """Those of the object itself, the busiest first."""
        own = [use for use in self.replay.uses if use.is_own] or self.replay.uses
        return sorted(own, key=lambda use: -use.weight)

    @cached_property
    def steps(self) -> list[Step]:
        """The way to the data that is to move."""
        return self.recording.steps(self.replay.target.access)

    @property
    def target(self) -> Target:
        return self.replay.target

    def layout_of(self, step: Step) -> Layout:
        return self.recording.catalogue.layouts[step.layout]

    @property
    def changed_type(self) -> Layout | None:
        """The element to pad, or the record to divide."""
        depth = self.target.depth
        return None if depth is None else self.layout_of(self.steps[depth])

    @property
    def array_depth(self) -> int | None:
        """The step that is the subscript of the elements or slices to pad."""
        if self.target.change == "pad_elements":
            return self.target.depth or None
        depths = [depth for depth, step in enumerate(self.steps) if is_subscript(step)]
        return max(depths, default=None)

    @property
    def array_name(self) -> str | None:
        return spelled_in_full(self.steps[: self.array_depth]) if self.array_depth else None

    @property
    def separated(self) -> list[int]:
        """An access to each of the objects that are to be kept apart."""
        return [self.target.access, *self.target.others]

    def payload_of(self, block: Layout | None) -> Layout | None:
        """Returns the type of the object in the block of an Arc or a shared_ptr."""
        if not block or not is_counted_block(block) or block.members[-1].name == "weak":
            return None
        return self.recording.catalogue.layouts[block.members[-1].layout]

    def whole_record(self, access: int) -> Layout | None:
        """Returns a record of the user's whose alignment would be that of the object at an access.

        In C++ and Rust, an allocation also follows the alignment of its elements or its payload.
        """
        if not (steps := self.recording.steps(access)):
            return None
        layout = self.layout_of(steps[0])
        if any(map(is_subscript, steps[1:2])) and layout.language not in ("c++", "rust"):
            return None
        layout = self.payload_of(layout) or layout
        return layout if is_users_record(layout) and layout.language != "numpy" else None

    @property
    def is_zeroed(self) -> bool:
        """Whether the object comes from calloc, if the text of its line was kept."""
        site = self.recording.object_of(self.target.access).site
        source = self.recording.catalogue.sources.get(site.file or "") if site else None
        return bool(site and source and "calloc" in source.lines.get(site.line or 0, ""))

    def frames(self, use: Use) -> list[Frame]:
        """Returns the use's function and then its callers."""
        catalogue = self.recording.catalogue
        sample = self.recording.accesses.sample[use.access]
        callers = catalogue.frames(int(self.recording.samples.callers[sample]))
        return [*catalogue.code[use.code].frames, *callers]

    def own_frame(self, use: Use) -> Frame:
        frames = self.frames(use)
        return frames[users_frame(frames)]

    def field_names(self, uses: Iterable[Use]) -> str:
        fields = filter(None, (self.recording.field(use.access) for use in uses))
        return join_names(map(_as_noun, fields))

    @cached_property
    def language(self) -> str:
        if self.steps:
            return self.layout_of(self.steps[0]).language
        busiest = self.own_uses[0]
        frames = [self.own_frame(busiest), *self.frames(busiest)]
        module = self.recording.catalogue.code[busiest.code].module or ""
        program = "".join(self.recording.catalogue.run.command[:1])
        names = [frames[0].function, PurePath(module).name, PurePath(program).name]
        # A library in C may serve a program in any language.
        files = [
            frame.file
            for frame in frames
            if frame.file and not (frame.library and frame.file.endswith(".c"))
        ]
        return (
            _language_among(_LANGUAGE_OF_FILE, files)
            or ("java" if names[-1] == "java" and not module else None)
            or _language_among(_LANGUAGE_OF_NAME, names)
            or "c"
        )

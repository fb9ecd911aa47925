"""Where else a block of memory could start, going by its type and its allocator."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, groups
from hwcount.analysis.classify.line_accesses import LineAccesses, cut_by_line
from hwcount.data.recording import Recording
from hwcount.data.types import alignment_of

WIDE_LINE_BYTES = 128
_USUAL_ALIGNMENT = 16  # of malloc's blocks, of stack frames, and of x86-64's global arrays
_LEAST_SHIFT = 4  # smaller ones add many placements to try, and hardly a risk


class Placement(NamedTuple):
    """All the blocks that can do so lie `shift` bytes further on, in lines of this size."""

    shift: int
    line_size: int


class Alignment(NamedTuple):
    step: int  # a block may move by multiples of this
    is_known: bool  # or else something unseen may keep it in place


_FIXED = Alignment(WIDE_LINE_BYTES, is_known=False)


def shifts(line_size: int) -> list[Placement]:
    """The roundest come first, since they hold for the most alignments."""
    found = range(_LEAST_SHIFT, line_size, _LEAST_SHIFT)
    in_order = sorted(found, key=lambda shift: -min(alignment_of(shift), _USUAL_ALIGNMENT))
    return [Placement(shift, line_size) for shift in in_order]


def wider_lines(line_size: int) -> list[Placement]:
    """Two lines that lie side by side fall in one wide line at one of these."""
    if line_size >= WIDE_LINE_BYTES:
        return []
    return [Placement(shift, WIDE_LINE_BYTES) for shift in range(0, WIDE_LINE_BYTES, line_size)]


def _type_alignment(recording: Recording, block: int, rows: Column) -> int | None:
    """Returns the largest among the types through which these accesses reach the block."""
    catalogue = recording.catalogue
    numbers = np.unique(recording.access_paths[rows]).tolist()
    paths = [catalogue.paths[number] for number in numbers if number >= 0]
    if whole := catalogue.objects[recording.blocks.object[block]].access_path:
        paths.append(whole)
    return max((catalogue.layouts[path.layout].alignment or 0 for path in paths), default=0) or None


def _seems_aligned_by_hand(recording: Recording, block: int, rows: Column, line_size: int) -> bool:
    """A program may ask for more than it needs, and round the address up to a line."""
    addresses = recording.accesses.address[rows]
    lowest = int(rows[addresses.argmin()])
    start = int(addresses.min())
    if start % line_size:
        start = recording.instance_start(lowest)
    used = int((addresses + recording.accesses.size[rows]).max()) - start
    spare = int(recording.blocks.size[block]) - used
    return start % line_size == 0 and spare >= line_size - _USUAL_ALIGNMENT


def _of_heap_block(recording: Recording, block: int, rows: Column, line_size: int) -> Alignment:
    found = recording.catalogue.objects[recording.blocks.object[block]]
    of_type = _type_alignment(recording, block, rows) or 1
    step = max(found.alignment or _USUAL_ALIGNMENT, of_type)
    if step < line_size and _seems_aligned_by_hand(recording, block, rows, line_size):
        return Alignment(step if found.access_path else line_size, is_known=False)
    return Alignment(step, is_known=found.alignment is not None)


def _of_global(recording: Recording, block: int) -> Alignment:
    catalogue = recording.catalogue
    path = catalogue.objects[recording.blocks.object[block]].access_path
    layout = catalogue.layouts[path.layout] if path else None
    if not layout or not layout.alignment:
        size = int(recording.blocks.size[block])
        return Alignment(min(alignment_of(size or 1), _USUAL_ALIGNMENT), is_known=False)
    is_long_array = layout.element is not None and layout.size >= _USUAL_ALIGNMENT
    if is_long_array and catalogue.run.machine == "x86_64":
        return Alignment(max(layout.alignment, _USUAL_ALIGNMENT), is_known=True)
    return Alignment(layout.alignment, is_known=True)


def _alignment(recording: Recording, block: int, rows: Column, line_size: int) -> Alignment:
    """`rows` are accesses to the block."""
    found = recording.catalogue.objects[recording.blocks.object[block]]
    if found.storage == "stack":
        # A thread mostly gets there by a pointer, which hides the variable's declaration.
        of_type = _type_alignment(recording, block, rows) or 1
        return Alignment(max(of_type, _USUAL_ALIGNMENT), is_known=False)
    # A mapping starts a page, and nothing tells how the things in an unnamed area are placed.
    if found.is_unnamed_area or recording.blocks.memory[block] < 0:
        return _FIXED
    if found.storage == "global":
        return _of_global(recording, block)
    return _of_heap_block(recording, block, rows, line_size)


class Placer:
    """Moves the blocks of these accesses. All other blocks are left out of every shift."""

    def __init__(self, recording: Recording, rows: Column, line_size: int) -> None:
        self._recording = recording
        self.alignments = {
            block: _alignment(recording, block, rows[part], line_size)
            for block, part in groups(recording.access_blocks[rows])
        }
        self._steps = np.full(len(recording.blocks), _FIXED.step)
        for block, alignment in self.alignments.items():
            self._steps[block] = min(max(alignment.step, 1), _FIXED.step)

    def place(self, rows: Column, placement: Placement) -> LineAccesses:
        """Returns the lines of those accesses whose blocks allow the placement."""
        recording = self._recording
        allowed = placement.shift % self._steps[recording.access_blocks[rows]] == 0
        positions = recording.blocks.position + np.uint64(placement.shift)
        moved = replace(recording, blocks=replace(recording.blocks, position=positions))
        return cut_by_line(moved, rows[allowed], placement.line_size)

"""The functions and lines of all the instructions that ran in a module. This module loads NumPy."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column, run_starts
from hwcount.counting.places import GENERATED_CODE, UNNAMED_CODE
from hwcount.data.code import users_frame
from hwcount.elf import Image
from hwcount.elf.faults import containing_faults
from hwcount.process_map.modules import CodeAddress
from hwcount.symbols.code.names import CodeNames, module_path
from hwcount.symbols.demangling import demangle


class Label(NamedTuple):
    function: str
    file: str | None
    line: int | None
    module: str | None


class _Stretch(NamedTuple):
    """Some consecutive addresses, which are all in one function."""

    rows: range
    symbol: str | None
    start: int | None  # of the function, if it has no symbol and its bounds are known


def _stretches(image: Image, addresses: Column) -> Iterator[_Stretch]:
    symbols = image.functions.find(addresses)
    edges = [*np.flatnonzero(run_starts(symbols)).tolist(), len(addresses)]
    listed = addresses.tolist()
    for first, end in pairwise(edges):
        if symbols[first] >= 0:
            yield _Stretch(
                range(first, end), image.functions.symbol(int(symbols[first])).name, None
            )
            continue
        while first < end:
            bounds = image.function_range(listed[first])
            after = bisect_left(listed, bounds.end, first + 1, end) if bounds else first + 1
            yield _Stretch(range(first, after), None, bounds.start if bounds else None)
            first = after


def _function_label(stretch: _Stretch, path: str) -> Label:
    if stretch.symbol:
        return Label(demangle(stretch.symbol), None, None, path)
    if stretch.start is None:
        return Label(UNNAMED_CODE, None, None, path)
    return Label(f"{PurePath(path).name}+{stretch.start:#x}", None, None, path)


def name_instructions(module: CodeAddress, addresses: Column) -> tuple[list[Label], Column]:
    """Returns the distinct labels of some rising addresses, and the index of each one's label.

    `module` is any place in their module. Code without lines is named once for each function.
    """
    image, path = module.image, module_path(module)
    numbers = np.zeros(len(addresses), np.int32)
    labels = {Label(UNNAMED_CODE if path else GENERATED_CODE, None, None, path): 0}
    if not image or not path:
        return list(labels), numbers

    code_names = CodeNames(jit=())
    has_lines = code_names.has_lines(module)
    with containing_faults("naming code"):
        for stretch in _stretches(image, addresses):
            rows = stretch.rows
            function = _function_label(stretch, path)
            numbers[rows.start : rows.stop] = labels.setdefault(function, len(labels))
            for row in rows if has_lines else ():
                if frames := code_names.frames_with_lines(
                    image, int(addresses[row]), stretch.symbol
                ):
                    # Inlined library code is at the line that inlined it.
                    frame = frames[users_frame(frames)]
                    label = Label(frame.function, frame.file, frame.line, path)
                    numbers[row] = labels.setdefault(label, len(labels))
    return list(labels), numbers

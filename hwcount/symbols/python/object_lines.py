"""The Python line at which a thread uses an object. A sample shows only the interpreter's code."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from hwcount._util.columns import groups
from hwcount.data.code import Frame, InstructionInfo
from hwcount.data.recording import Recording
from hwcount.symbols.code.source_text import copy_sources
from hwcount.symbols.python.report import Position, Report, Visits
from hwcount.symbols.python.source_lines import lines_matching

_MIN_FUNCTION_PART = 0.1  # of the looks at a thread, for a function that names the object
_MIN_SOLE_FUNCTION_PART = 0.9  # for one that does not


def frame_using(words: Collection[str], visits: Sequence[Visits]) -> Frame | None:
    """Returns the line that names an object, in a function where one thread was often seen.

    A thread stops for the watcher only at a call or at the end of a loop. So of several such
    lines, this takes the last one up to there. With none, only the function can be known.
    """
    total = sum(one.looks for one in visits)
    lines: dict[Position, Counter[int]] = defaultdict(Counter)  # by function
    for _, position, looks in visits:
        if position:
            lines[position._replace(line=None)][position.line or position.last_line] += looks
    functions = sorted(lines, key=lambda function: -lines[function].total())
    pattern = rf"^(?!\s*(def|global|nonlocal) ).*\b({'|'.join(map(re.escape, words))})\b"
    for function in functions:
        name, file, first, last, _ = function
        naming = list(lines_matching(file, pattern, first, last))
        if naming and lines[function].total() >= _MIN_FUNCTION_PART * total:
            ((stop, _),) = lines[function].most_common(1)
            line = max((line for line in naming if line <= stop), default=naming[0])
            return Frame(name, file, line, False)
    if functions and lines[functions[0]].total() >= _MIN_SOLE_FUNCTION_PART * total:
        return Frame(functions[0].function, functions[0].file, functions[0].first_line, False)
    return None


def with_object_lines(recording: Recording, report: Report, source_text: bool) -> Recording:
    """Makes a Python line the caller of each sample on a Python object."""
    if not report.objects:
        return recording
    catalogue, accesses = recording.catalogue, recording.accesses
    words: dict[str, set[str]] = defaultdict(set)
    for sighting in report.objects:
        words[sighting.thing.path].update(sighting.thing.words)
        # A function may know the object by another name, but not its attributes.
        owner, _, attribute = sighting.thing.path.rpartition(".")
        if attribute.isidentifier():
            words[owner].add(attribute)
    code, chains = list(catalogue.code), list(catalogue.call_chains)
    callers = recording.samples.callers.copy()
    chain_of: dict[Frame, int] = {}
    function_id = max((one.function_id for one in code), default=0)

    for number, rows in groups(recording.blocks.object[recording.access_blocks]):
        path = catalogue.objects[number].access_path
        if not path or catalogue.layouts[path.layout].language != "python":
            continue
        for thread, part in groups(recording.samples.thread[accesses.sample[rows]]):
            visits = [one for one in report.places if one.tid == catalogue.threads[thread].tid]
            if not (frame := frame_using(words[path.name], visits)):
                continue
            if frame not in chain_of:
                chain_of[frame] = len(chains)
                chains.append((len(code),))
                code.append(
                    InstructionInfo(0, None, 0, function_id + len(chain_of), [frame], False)
                )
            own = rows[part]
            samples = accesses.sample[own]
            # A sample has several accesses, and the one that it is charged to decides.
            is_free = callers[samples] < len(catalogue.call_chains)
            callers[samples[accesses.charged[own] | is_free]] = chain_of[frame]
            for instruction in np.unique(accesses.code[own]).tolist():
                frames = [one._replace(library=True) for one in code[instruction].frames]
                code[instruction] = replace(code[instruction], frames=frames)

    sources = catalogue.sources
    if source_text:
        quoted = [frame for one in code for frame in one.frames]
        files = {str(frame.file): math.inf for frame in chain_of}
        sources = sources | copy_sources((one for one in quoted if one.file in files), files)
    return replace(
        recording,
        catalogue=replace(catalogue, code=code, call_chains=chains, sources=sources),
        samples=replace(recording.samples, callers=callers),
    )

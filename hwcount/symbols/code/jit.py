"""Names for code that this process generated."""

import gc
import os
import re
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import psutil

from hwcount._util.log import logger
from hwcount.elf.faults import containing_faults
from hwcount.symbols.demangling import demangle

_MAX_FUNCTION = 1 << 18
_PARALLEL_LOOP = "__numba_parfor_gufunc"
_PERF_MAP_LINE = re.compile(r"^(?:0x)?([0-9a-f]+) (?:0x)?([0-9a-f]+) (.+)$", re.M | re.I)


class JitFunction(NamedTuple):
    start: int
    end: int
    name: str
    file: str | None = None


def _from_perf_map() -> Iterator[JitFunction]:
    """An older file is that of an earlier process with this id."""
    path = Path(f"/tmp/perf-{os.getpid()}.map")
    try:
        if path.is_file() and path.stat().st_mtime >= psutil.Process().create_time() - 1:
            for start, size, name in _PERF_MAP_LINE.findall(path.read_text("utf-8", "replace")):
                yield JitFunction(int(start, 16), int(start, 16) + int(size, 16), name)
    except OSError as error:
        logger.info("%s cannot be read: %s.", path, error.strerror)


def _numba_sources() -> dict[str, tuple[str, str]]:
    """By symbol, the Python function and its file. A parallel loop is a symbol of its own."""
    kind, sources = sys.modules["numba.core.dispatcher"].Dispatcher, {}
    for dispatcher in (found for found in gc.get_objects() if issubclass(type(found), kind)):
        source = (dispatcher.py_func.__qualname__, dispatcher.py_func.__code__.co_filename)
        for compiled in dispatcher.overloads.values():
            sources[compiled.fndesc.mangled_name] = source
            for function in compiled.library.get_defined_functions():
                if _PARALLEL_LOOP in function.name:
                    sources.setdefault(function.name, source)
    return sources


def _from_numba() -> Iterator[JitFunction]:
    """Numba has no public list of its code. If its insides change, the code goes unnamed."""
    if "numba.core.registry" not in sys.modules:
        return
    try:
        engine = sys.modules["numba.core.registry"].cpu_target.target_context.codegen()._engine
        symbols = sorted((engine.get_function_address(s), s) for s in engine._defined_symbols)
        sources = _numba_sources()
    except (KeyError, AttributeError):
        logger.info("The code of this version of Numba cannot be listed.", exc_info=True)
        return
    for (start, symbol), (end, _) in pairwise([*symbols, (1 << 64, "")]):
        plain = re.sub(r"\[abi:.*", "", demangle(symbol))
        unowned = ("a parallel loop of Numba's" if _PARALLEL_LOOP in symbol else plain, None)
        end = min(end, start + _MAX_FUNCTION)
        yield JitFunction(start, end, *sources.get(symbol, unowned))


def own_jit_functions() -> list[JitFunction]:
    functions: list[JitFunction] = []
    for find in (_from_perf_map, _from_numba):
        with containing_faults("naming generated code"):
            functions += find()
    return functions

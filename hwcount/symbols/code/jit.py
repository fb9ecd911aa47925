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

_MAX_FUNCTION_BYTES = 1 << 18
_PARALLEL_LOOP = "__numba_parfor_gufunc"
_PERF_MAP_LINE = re.compile(r"^(?:0x)?([0-9a-f]+) (?:0x)?([0-9a-f]+) (.+)$", re.M | re.I)


class JitFunction(NamedTuple):
    start: int
    end: int
    name: str
    file: str | None = None


def _from_perf_map() -> Iterator[JitFunction]:
    """Yields the functions that JIT compilers in this process have listed for perf."""
    path = Path(f"/tmp/perf-{os.getpid()}.map")
    try:
        # An older file is that of an earlier process with this id.
        if not path.is_file() or path.stat().st_mtime < psutil.Process().create_time() - 1:
            return
        for start, size, name in _PERF_MAP_LINE.findall(path.read_text("utf-8", "replace")):
            yield JitFunction(int(start, 16), int(start, 16) + int(size, 16), name)
    except OSError as error:
        logger.info("%s cannot be read: %s.", path, error.strerror)


class _PythonSource(NamedTuple):
    function: str
    file: str | None


def _numba_sources() -> dict[str, _PythonSource]:
    """Returns the source of each of Numba's symbols. A parallel loop is a symbol of its own."""
    dispatcher_type = sys.modules["numba.core.dispatcher"].Dispatcher
    dispatchers = [found for found in gc.get_objects() if issubclass(type(found), dispatcher_type)]
    sources = {}
    for dispatcher in dispatchers:
        original = dispatcher.py_func
        source = _PythonSource(original.__qualname__, original.__code__.co_filename)
        for compiled in dispatcher.overloads.values():
            sources[compiled.fndesc.mangled_name] = source
            for function in compiled.library.get_defined_functions():
                if _PARALLEL_LOOP in function.name:
                    sources.setdefault(function.name, source)
    return sources


def _name_without_source(symbol: str) -> str:
    if _PARALLEL_LOOP in symbol:
        return "a parallel loop of Numba's"
    return re.sub(r"\[abi:.*", "", demangle(symbol))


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
    # Sizes are not known, so a function is taken to reach to the next one.
    for (start, symbol), (next_start, _) in pairwise([*symbols, (1 << 64, "")]):
        source = sources.get(symbol) or _PythonSource(_name_without_source(symbol), None)
        end = min(next_start, start + _MAX_FUNCTION_BYTES)
        yield JitFunction(start, end, source.function, source.file)


def own_jit_functions() -> list[JitFunction]:
    functions: list[JitFunction] = []
    for find in (_from_perf_map, _from_numba):
        with containing_faults("naming generated code"):
            functions += find()
    return functions

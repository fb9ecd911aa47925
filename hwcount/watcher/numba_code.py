"""The code that Numba has compiled in this process."""

from __future__ import annotations

import gc
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    Source = tuple[str, str, int]  # a function, its file and a line

PARALLEL_LOOP = "__numba_parfor_gufunc"
# The module and name of each class that keeps what was compiled from a Python function.
_DISPATCHERS = {
    "numba.core.dispatcher": "Dispatcher",
    "numba.np.ufunc.ufuncbuilder": "UFuncDispatcher",
}
# A ufunc's loop has its kernel inlined, and one of these before the kernel's symbol.
_SYMBOL_PREFIXES = ("", "__ufunc__.", "__gufunc__.")


def _loop_lines(compiled: Any) -> dict[str, tuple[str, int]]:
    """Returns the file and line of each parallel loop, by a part of its symbol.

    Code from Numba's cache has none, and nor has a function without `parallel=True`.
    """
    diagnostics = (compiled.metadata or {}).get("parfor_diagnostics")
    loops = getattr(diagnostics, "initial_parfors", [])
    return {
        f"{PARALLEL_LOOP}_{hash(loop):#x}": (loop.loc.filename, loop.loc.line) for loop in loops
    }


def _loop_symbols(library: Any) -> list[str]:
    """Only the second module has the functions of code that came from the cache."""
    modules = filter(None, (library._final_module, library._shared_module))
    names = [function.name for module in modules for function in module.functions]
    return [name for name in names if PARALLEL_LOOP in name]


def _compiled_functions() -> Iterator[tuple[Source, Any]]:
    loaded = _DISPATCHERS.keys() & sys.modules.keys()
    dispatchers = tuple(getattr(sys.modules[module], _DISPATCHERS[module]) for module in loaded)
    for found in gc.get_objects():
        if issubclass(type(found), dispatchers):
            function, code = found.py_func, found.py_func.__code__
            for compiled in found.overloads.values():
                yield (function.__qualname__, code.co_filename, code.co_firstlineno), compiled


def _sources() -> dict[str, Source]:
    """Returns the source of each symbol. A parallel loop is a symbol of its own."""
    sources = {}
    # A function also has the loops of those that it calls, so the smallest that has one owns it.
    functions = [(*pair, _loop_symbols(pair[1].library)) for pair in _compiled_functions()]
    for source, compiled, symbols in sorted(functions, key=lambda each: len(set(each[2]))):
        for prefix in _SYMBOL_PREFIXES:
            sources[prefix + compiled.fndesc.mangled_name] = source
        for part, (file, line) in _loop_lines(compiled).items():
            if file == source[1]:  # or it is Numba's own loop, as for a sum
                sources.update({name: (source[0], file, line) for name in symbols if part in name})
        for name in symbols:
            sources.setdefault(name, source)
    return sources


def numba_symbols() -> list[tuple[int, str, Source | None]] | None:
    """Returns the address, name and source of each symbol.

    Numba has no public list of its code. If its insides have changed, this returns None.
    """
    if "numba.core.registry" not in sys.modules:
        return []
    try:
        engine = sys.modules["numba.core.registry"].cpu_target.target_context.codegen()._engine
        sources = _sources()
        names = list(engine._defined_symbols)
        return [(engine.get_function_address(name), name, sources.get(name)) for name in names]
    except Exception:
        return None

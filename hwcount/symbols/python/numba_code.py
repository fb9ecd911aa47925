"""The functions among Numba's symbols."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import pairwise

from hwcount.data.code import Frame
from hwcount.symbols.code.jit import JitFunction
from hwcount.symbols.demangling import demangle
from hwcount.symbols.python.report import NumbaSymbol
from hwcount.symbols.python.source_lines import lines_matching
from hwcount.watcher.numba_code import PARALLEL_LOOP

_MAX_FUNCTION_BYTES = 1 << 18
_MAX_DECORATOR_LINES = 20


def _frame(symbol: NumbaSymbol) -> Frame:
    if not symbol.source:
        is_loop = PARALLEL_LOOP in symbol.name
        name = "a parallel loop of Numba's" if is_loop else demangle(symbol.name)
        return Frame(re.sub(r"\[abi:.*", "", name), None, None, False)
    function, file, line = symbol.source
    # Python takes a function to start at its first decorator.
    if any(lines_matching(file, r"^\s*@", line, line)):
        line = next(lines_matching(file, r"^\s*def ", line, line + _MAX_DECORATOR_LINES), line)
    return Frame(function, file, line, False)


def numba_functions(symbols: Sequence[NumbaSymbol]) -> Iterator[JitFunction]:
    """Sizes are not known, so a function is taken to reach to the next symbol."""
    frame_of = lru_cache(maxsize=None)(_frame)

    def frames(symbol: NumbaSymbol, offset: int) -> list[Frame]:
        return [frame_of(symbol)]

    in_order = sorted(symbols, key=lambda symbol: symbol.address)
    for symbol, following in pairwise([*in_order, NumbaSymbol(1 << 64, "", None)]):
        end = min(following.address, symbol.address + _MAX_FUNCTION_BYTES)
        yield JitFunction(symbol.address, end, partial(frames, symbol))

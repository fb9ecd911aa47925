"""Symbol tables, read as whole columns: they can have a million entries."""

import re
from bisect import bisect_left, bisect_right
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import Column

FUNCTIONS = (2, 10)  # STT_FUNC, STT_GNU_IFUNC
DATA = (1,)  # STT_OBJECT
_TYPE_MASK = 15  # of an entry's info
_ENTRY = np.dtype(
    {
        "names": ["name", "info", "other", "section", "address", "size"],
        "formats": ["<u4", "u1", "u1", "<u2", "<u8", "<u8"],
    }
)


class Symbol(NamedTuple):
    name: str
    address: int
    size: int


class SymbolTable:
    def __init__(self, entries: bytes, names: bytes, types: tuple[int, ...], end: int) -> None:
        """A symbol that reaches past `end`, the last address of its file, is left out."""
        table = np.frombuffer(entries, _ENTRY, len(entries) // _ENTRY.itemsize)
        defined = (table["section"] != 0) & (table["size"] != 0)
        inside = (table["address"] < end) & (table["size"] <= np.uint64(end) - table["address"])
        wanted = np.isin(table["info"] & _TYPE_MASK, types)
        table = table[defined & inside & wanted]
        self._table = table[np.lexsort((table["size"], table["address"]))]
        self._starts = self._table["address"].astype(np.uint64)
        self._names = names
        self._symbols: dict[int, Symbol] = {}

    def find(self, addresses: Column) -> Column:
        """Returns the row of the symbol that holds each address, or -1."""
        if not len(self._starts):
            return np.full(len(addresses), -1)
        rows = np.searchsorted(self._starts, addresses, "right") - 1
        inside = (rows >= 0) & (addresses - self._starts[rows] < self._table["size"][rows])
        return np.where(inside, rows, -1)

    def _name(self, offset: int) -> str:
        name = self._names[offset : self._names.find(b"\0", offset)]
        return name.decode(errors="replace").partition("@")[0]  # without its version

    def symbol(self, row: int) -> Symbol:
        """Returns a row's symbol by the alias that people write: `free`, not `__libc_free`."""
        if row not in self._symbols:
            start = int(self._starts[row])
            size = int(self._table["size"][row])
            first = bisect_left(self._starts.data, start)
            aliases = map(self._name, self._table["name"][first : row + 1].tolist())
            name = min(aliases, key=lambda alias: (alias.startswith("__"), len(alias), alias))
            self._symbols[row] = Symbol(name, start, size)
        return self._symbols[row]

    def defines(self, name: str) -> bool:
        offsets = [
            found.start() for found in re.finditer(re.escape(f"{name}\0".encode()), self._names)
        ]
        return bool(np.isin(self._table["name"], offsets).any())

    def at(self, address: int) -> Symbol | None:
        """Returns the symbol that holds an address, if any does."""
        row = bisect_right(self._starts.data, address) - 1
        symbol = self.symbol(row) if row >= 0 else None
        return symbol if symbol and address < symbol.address + symbol.size else None

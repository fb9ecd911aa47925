"""The objects that threads can reach. Without a GIL, their reference counts may be contended."""

from __future__ import annotations

import _thread
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    # The text that leads to an object, the word by which code asks for it, and the object.
    Reached = tuple[str, str, Any]

_HEADER_BYTES = 32
_POINTER_BYTES = 8
_MAX_OBJECTS = 2000
_MAX_DEPTH = 4
_MAX_ITEMS = 32
_MAX_COPIED_ITEMS = 1000
_MAX_INLINE_VALUES = 28
_HAS_INLINE_VALUES, _IS_HEAP_TYPE = 1 << 2, 1 << 9  # flags of a type
_FUNCTION = type(lambda: None)
_MODULE = type(sys)
_SLOT = type(vars(_FUNCTION)["__globals__"])


def _runs_code(kind: type, name: str) -> bool:
    found = [type(vars(base)[name]) for base in kind.__mro__ if name in vars(base)]
    return any(one is not _SLOT and hasattr(one, "__get__") for one in found)


def _likely_attributes(kind: type, words: set[str]) -> list[str]:
    """Asking an object for its `__dict__` would change how the interpreter stores to it. So its
    attributes are sought among its slots, and the words of its methods and of the running code."""
    names = set(words) if kind.__dictoffset__ else set()
    for base in kind.__mro__:
        members = vars(base).copy() if base.__flags__ & _IS_HEAP_TYPE else {}
        for name, member in members.items():
            if type(member) is _FUNCTION:
                names.update(member.__code__.co_names)
            elif type(member) is _SLOT:
                names.add(name)
    return sorted(name for name in names if not _runs_code(kind, name))


def _attributes(value: object, names: Iterable[str]) -> dict[str, object]:
    found = {}
    for name in names:
        try:
            found[name] = object.__getattribute__(value, name)
        except AttributeError:
            continue
    return found


def _closure(function: Any) -> dict[str, object]:
    found = {}
    for number, cell in enumerate(function.__closure__ or ()):
        try:
            found[function.__code__.co_freevars[number]] = cell.cell_contents
        except ValueError:  # it is not bound yet
            continue
    return found


def _named(scope: dict[str, object], prefix: str = "") -> list[Reached]:
    names = [name for name in scope if type(name) is str and not name.startswith("__")]
    return [(prefix + name, name, scope[name]) for name in names]


def _items(path: str, word: str, value: Any) -> list[Reached]:
    if type(value) is dict:
        items = list(value.copy().items()) if len(value) <= _MAX_COPIED_ITEMS else []
        plain = [(key, item) for key, item in items if type(key) in (str, int)]
        return [(f"{path}[{key!r:.40}]", word, item) for key, item in plain[:_MAX_ITEMS]]
    return [(f"{path}[{index}]", word, item) for index, item in enumerate(value[:_MAX_ITEMS])]


class _Opener:
    def __init__(self, words: set[str]) -> None:
        self._words = words
        self._attribute_names: dict[int, list[str]] = {}  # by the id of the type

    def open(self, path: str, word: str, value: Any) -> tuple[int, list[Reached]]:
        """Returns a number of bytes that are surely the object's own, and what it refers to."""
        kind = type(value)
        size = kind.__basicsize__
        if kind is list or kind is dict:
            return size, _items(path, word, value)
        if kind is tuple:
            return size + _POINTER_BYTES * len(value), _items(path, word, value)
        if kind is _FUNCTION:
            return size, _named(_closure(value))
        if kind is type:
            return _HEADER_BYTES, _named(vars(value).copy(), path + ".")
        if issubclass(kind, (str, type, _MODULE, _thread._local)):
            return _HEADER_BYTES, []
        if id(kind) not in self._attribute_names:
            self._attribute_names[id(kind)] = _likely_attributes(kind, self._words)
        attributes = _attributes(value, self._attribute_names[id(kind)])
        if kind.__flags__ & _HAS_INLINE_VALUES:
            own = [name for name in attributes if not any(name in vars(b) for b in kind.__mro__)]
            size += _POINTER_BYTES * (1 + min(len(own), _MAX_INLINE_VALUES))
        return size, _named(attributes, path + ".")


def thread_arguments(thread: Any) -> dict[str, object]:
    """Returns what a `threading.Thread` was given, which its running frame cannot be asked for."""
    given = _attributes(thread, ("_target", "_args"))
    target, arguments = given.get("_target"), given.get("_args")
    if type(target) is not _FUNCTION or type(arguments) not in (tuple, list):
        return {"self": thread} if type(thread).__module__ != "threading" else {}
    code = target.__code__
    parameters = code.co_varnames[: code.co_argcount]
    return {**_closure(target), **dict(zip(parameters, arguments))}  # type: ignore[call-overload]  # noqa: B905


def objects_in(
    scopes: list[dict[str, object]], running_words: set[str]
) -> Iterator[tuple[object, ...]]:
    """Yields each object's shortest path, address, size and type, and the words that ask for it."""
    found: dict[int, tuple[str, int, str]] = {}
    words: dict[int, set[str]] = {}
    opener = _Opener(running_words)
    level = [reached for scope in scopes for reached in _named(scope.copy())]
    for _ in range(_MAX_DEPTH):
        deeper = []
        for path, word, value in level:
            address = id(value)
            if address not in found and len(found) < _MAX_OBJECTS:
                size, parts = opener.open(path, word, value)
                found[address] = path, size, type(value).__name__
                deeper += parts
            words.setdefault(address, set()).add(word)
        level = deeper
    for address, (path, size, kind) in found.items():
        yield path, address, size, kind, tuple(sorted(words[address]))

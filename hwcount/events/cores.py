"""Which tables apply to a CPU: the shipped ones, and the user's on top."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from hwcount.errors import TableError, UsageError
from hwcount.events.files import Layer, TableFile, read_table, shipped_names, shipped_table
from hwcount.events.presets import Core

UNKNOWN = "generic"
SMALL_CORE_PMUS = ("cpu_atom", "cpu_lowpower")
_loaded: list[TableFile] = []


@cache
def _from_environment(paths: str) -> list[TableFile]:
    return [read_table(Path(path)) for path in paths.split(os.pathsep) if path]


def _users_tables() -> list[TableFile]:
    return _from_environment(os.environ.get("HWCOUNT_EVENTS", "")) + _loaded


def _all_tables() -> list[TableFile]:
    return [*map(shipped_table, shipped_names()), *_users_tables()]


def _with_bases(layer: Layer) -> Iterator[Layer]:
    for name in layer.extends:
        yield from _with_bases(shipped_table(name))
    yield layer


def core_names() -> list[str]:
    return list(dict.fromkeys(name for table in _all_tables() for name in table.core))


def _layers(core_name: str) -> Iterator[Layer]:
    """Yields the layers that apply to a core. A later one overrides an earlier."""
    yield shipped_table("presets")
    users_tables = _users_tables()
    for table in _all_tables():
        if core_name in table.core:
            yield from _with_bases(table)
            yield from _with_bases(table.core[core_name])
        elif not table.core and any(table is own for own in users_tables):
            yield from _with_bases(table)  # a user's table that names no core is for all


def tables_for_every_core() -> list[Layer]:
    """Returns the layers of those of the user's tables that name no core."""
    return [layer for table in _users_tables() if not table.core for layer in _with_bases(table)]


def _letters_and_digits(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def core_named(name: str) -> Core:
    by_spelling = {_letters_and_digits(known): known for known in core_names()}
    known = by_spelling.get(_letters_and_digits(name))
    if not known:
        raise UsageError(f"there is no table for {name!r}; try one of {', '.join(core_names())}")
    titles = (table.core[known].title for table in _all_tables() if known in table.core)
    title = next(filter(None, titles), known)
    return Core(known, title, _layers(known))


def users_natives(core: Core) -> set[str]:
    """Returns the names of the native events that the user's tables define for this core."""
    names: set[str] = set()
    for table in _users_tables():
        if core.name in table.core:
            names.update(table.native, table.core[core.name].native)
        elif not table.core:
            names.update(table.native)
    return names


def _matches(pattern: str, cpu: str, pmu: str) -> bool:
    """A pattern is MODEL or MODEL/PMU. The first does not match a hybrid's small cores."""
    model, _, wanted_pmu = pattern.upper().partition("/")
    on_pmu = wanted_pmu == pmu.upper() if wanted_pmu else pmu not in SMALL_CORE_PMUS
    return on_pmu and fnmatchcase(f"{cpu.upper()}-", f"{model}-*")


def core_for(cpu: str, pmu: str) -> Core:
    """Returns the core for a processor's identity and a PMU's name.

    The last match wins, so a user's table overrides a shipped one.
    """
    matched = UNKNOWN
    for table in _all_tables():
        for name, core in table.core.items():
            if any(_matches(pattern, cpu, pmu) for pattern in core.match):
                matched = name
    return core_named(matched)


def tables_version() -> tuple[str, int]:
    """Returns a value that changes whenever the tables do."""
    return os.environ.get("HWCOUNT_EVENTS", ""), len(_loaded)


def add_table(path: Path, host_cores: list[str]) -> None:
    """Loads a table, unless it is faulty. One that names no core is checked on `host_cores`."""
    table = read_table(path)
    _loaded.append(table)
    try:
        for name in table.core or host_cores:
            core_named(name).used_natives()  # this parses every formula
    except TableError as error:
        _loaded.pop()
        raise TableError(f"{path}: {error}") from error

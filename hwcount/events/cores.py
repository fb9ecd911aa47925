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


def _layers(name: str | None) -> Iterator[Layer]:
    yield shipped_table("presets")
    for table in _all_tables() if name else _users_tables():
        if name in table.core:
            yield from _with_bases(table)
            yield from _with_bases(table.core[name])
        elif not table.core and any(table is own for own in _users_tables()):
            yield from _with_bases(table)


def core_named(name: str) -> Core:
    by_spelling = {re.sub(r"[\W_]", "", known.lower()): known for known in core_names()}
    if not (known := by_spelling.get(re.sub(r"[\W_]", "", name.lower()))):
        raise UsageError(f"there is no table for {name!r}; try one of {', '.join(core_names())}")
    titles = (table.core[known].title for table in _all_tables() if known in table.core)
    return Core(known, next(filter(None, titles), known), _layers(known))


def users_natives(core: Core) -> set[str]:
    layers = [
        layer
        for table in _users_tables()
        if not table.core or core.name in table.core
        for layer in (table, table.core.get(core.name, table))
    ]
    return {name for layer in layers for name in layer.native}


def _matches(pattern: str, cpu: str, pmu: str) -> bool:
    model, _, wanted = pattern.upper().partition("/")
    on_pmu = wanted == pmu.upper() if wanted else pmu not in SMALL_CORE_PMUS
    return on_pmu and fnmatchcase(f"{cpu.upper()}-", f"{model}-*")


def core_for(cpu: str, pmu: str) -> Core:
    """`cpu` is as `kernel.processors` identifies it. A user's table wins over a shipped one."""
    names = [
        name
        for table in _all_tables()
        for name, core in table.core.items()
        if any(_matches(pattern, cpu, pmu) for pattern in core.match)
    ]
    return core_named(names[-1] if names else UNKNOWN)


def tables_version() -> tuple[str, int]:
    """Changes whenever the tables do."""
    return os.environ.get("HWCOUNT_EVENTS", ""), len(_loaded)


def add_table(path: Path, host_cores: list[str]) -> None:
    table = read_table(path)
    _loaded.append(table)
    try:
        for name in table.core or host_cores:
            core_named(name).used_natives()
    except TableError as error:
        _loaded.pop()
        raise TableError(f"{path}: {error}") from error

"""Event tables as they are written. docs/event-tables.md describes the format."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Struct

from hwcount.errors import TableError

FOLDER = Path(__file__).with_name("tables")
MAX_TABLE = 1 << 20

Word = Annotated[int, msgspec.Meta(ge=0)]


class NativeEntry(Struct, forbid_unknown_fields=True):
    config: Word
    config1: Word = 0
    config2: Word = 0


class PresetEntry(Struct, forbid_unknown_fields=True):
    means: str = ""
    always: bool = False
    exact: str | None = None
    approximate: str | None = None
    caveat: str | None = None
    absent: str | None = None
    sample: str | None = None
    sample_caveat: str | None = None
    candidates: list[str] = []

    def __post_init__(self) -> None:
        given = [kind for kind in (self.exact, self.approximate, self.absent) if kind is not None]
        if len(given) > 1 or not (given or self.means):
            raise ValueError("a preset takes one of `exact`, `approximate` and `absent`")
        if (self.approximate is None) != (not self.caveat):
            raise ValueError("`approximate` and `caveat` go together")


class Without(Struct, forbid_unknown_fields=True):
    presets: list[str]
    because: str


class Layer(Struct, forbid_unknown_fields=True):
    extends: list[str] = []
    native: dict[str, Word | NativeEntry] = {}
    part: dict[str, str] = {}
    preset: dict[str, PresetEntry] = {}
    without: Without | None = None
    otherwise: str | None = None


class CoreEntry(Layer, forbid_unknown_fields=True):
    title: str = ""
    match: list[str] = []


class TableFile(Layer, forbid_unknown_fields=True):
    core: dict[str, CoreEntry] = {}


_ENTRIES = {"native": Word | NativeEntry, "part": str, "preset": PresetEntry, "core": CoreEntry}


def _convert_entries(layer: object) -> None:
    """Check entries one by one: the converter's own message would not say which is wrong."""
    for key, kind in _ENTRIES.items():
        entries = layer.get(key) if isinstance(layer, dict) else None
        for name, entry in entries.items() if isinstance(entries, dict) else ():
            try:
                _convert_entries(entry)
                msgspec.convert(entry, kind)
            except (ValueError, msgspec.ValidationError) as error:
                dotted = key == "native" and "unknown field" in str(error)
                hint = "; a name with a dot needs quotes" * dotted
                raise ValueError(f"{key} {name}: {error}{hint}") from error


def read_table(path: Path) -> TableFile:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_TABLE + 1)
        if len(content) > MAX_TABLE:
            raise TableError(f"{path} is larger than an event table may be, 1 MiB")
        if not (text := content.decode("utf-8-sig")).strip():
            raise TableError(f"{path} is empty")
        document = tomllib.loads(text)
        _convert_entries(document)
        return msgspec.convert(document, TableFile)
    except OSError as error:
        raise TableError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise TableError(f"{path} is not UTF-8 text, which TOML must be") from error
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise TableError(f"{path} is not a valid event table: {error}") from error


@cache
def shipped_table(name: str) -> TableFile:
    if name not in shipped_names():
        raise TableError(f"there is no table {name!r} to extend; try {', '.join(shipped_names())}")
    return read_table(FOLDER / f"{name}.toml")


def shipped_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))

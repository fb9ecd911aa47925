"""Event tables as they are written. docs/reference/event-tables.md describes the format."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Struct

from hwcount.errors import TableError

FOLDER = Path(__file__).with_name("tables")
MODEL_TABLE = FOLDER / "model.toml"  # its terms are no core's events, so no table may extend it
MAX_TABLE_BYTES = 1 << 20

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
        if (self.approximate is not None) != bool(self.caveat):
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


_ENTRY_TYPES = {"native": Word | NativeEntry, "part": str, "preset": PresetEntry, "core": CoreEntry}


def _check_entries(layer: object) -> None:
    """Checks the entries one by one, since msgspec's own message would not say which is wrong."""
    if not isinstance(layer, dict):
        return
    for section, entry_type in _ENTRY_TYPES.items():
        entries = layer.get(section)
        if not isinstance(entries, dict):
            continue
        for name, entry in entries.items():
            try:
                _check_entries(entry)
                msgspec.convert(entry, entry_type)
            except (ValueError, msgspec.ValidationError) as error:
                message = f"{section} {name}: {error}"
                if section == "native" and "unknown field" in str(error):
                    message += "; a name with a dot needs quotes"
                raise ValueError(message) from error


def read_table(path: Path) -> TableFile:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_TABLE_BYTES + 1)
        if len(content) > MAX_TABLE_BYTES:
            raise TableError(f"{path} is larger than an event table may be, 1 MiB")
        text = content.decode("utf-8-sig")
        if not text.strip():
            raise TableError(f"{path} is empty")
        document = tomllib.loads(text)
        _check_entries(document)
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
    return sorted(path.stem for path in FOLDER.glob("*.toml") if path != MODEL_TABLE)

"""The baseline's TOML file. People edit it, so writing only ever adds to its end."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hwcount._util.file_kinds import BASELINE_MARK
from hwcount._util.outputs import check_writable, kinds_replaced, replacing
from hwcount.data.baseline import Baseline, Entry
from hwcount.errors import BaselineError

MAX_BYTES = 1 << 20
_HEADING = f"""\
{BASELINE_MARK}
# These findings are still reported, but they do not fail a check. Give each one a reason.
"""
_FORM = 'An entry is a line `[[accepted]]`, a line `id = "..."`, and perhaps `reason = "..."`.'
_ENTRY_START = r"""\s*\[\[\s*["']?accepted["']?\s*\]\]"""


class _Fault(NamedTuple):
    line: int
    message: str


def _lines_matching(text: str, pattern: str) -> list[int]:
    return [number for number, line in enumerate(text.split("\n"), 1) if re.match(pattern, line)]


def _line_of_key(text: str, key: str, start: int = 1) -> int:
    """tomllib keeps no positions, so this is the first line from `start` that begins so."""
    lines = _lines_matching(text, rf"""[\s\[]*["']?{re.escape(key)}["']?\s*[=\].]""")
    return next((line for line in lines if line >= start), start)


def _line_of_entry(text: str, index: int) -> int:
    starts = _lines_matching(text, _ENTRY_START)
    return starts[index] if index < len(starts) else _line_of_key(text, "accepted")


def _key_at_fault(entry: dict[str, object]) -> tuple[str | None, str] | None:
    """Returns the key, if there is one to point at, and what is wrong."""
    for key, value in entry.items():
        if key not in Entry._fields:
            return (
                key,
                f"{key!r} is not a key of an entry. The keys are id, reason, kind and fields.",
            )
        if key == "fields":
            if not isinstance(value, list) or not all(isinstance(one, str) for one in value):
                return key, 'the fields must be a list, such as ["queue.head", "queue.tail"].'
        elif not isinstance(value, str):
            return key, f"the {key} must be text in quotes."
    if entry.get("kind") not in (None, "true", "false", "mixed"):
        return "kind", 'the kind must be "true", "false" or "mixed".'
    if "id" not in entry:
        return None, "this entry has no id."
    if ":" not in str(entry["id"]):
        return "id", f"{entry['id']!r} is not an id. Copy one, such as a.out:stats, from a report."
    return None


def _first_fault(text: str, document: dict[str, Any]) -> _Fault | None:
    for key in document:
        if key != "accepted":
            return _Fault(_line_of_key(text, key), f"{key!r} has no place in a baseline. {_FORM}")
    entries = document.get("accepted", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        return _Fault(_line_of_key(text, "accepted"), f"this is not an entry. {_FORM}")
    for index, entry in enumerate(entries):
        if found := _key_at_fault(entry):
            faulty_key, message = found
            start = _line_of_entry(text, index)
            return _Fault(_line_of_key(text, faulty_key, start) if faulty_key else start, message)
    return None


def _entries_in(text: str, path: Path) -> tuple[Entry, ...]:
    try:
        # An error in the last line has a position only if something follows it.
        document = tomllib.loads(f"{text}\n")
    except tomllib.TOMLDecodeError as error:
        where = f"line {len(text.splitlines())}, the last"
        message = str(error).replace("(at end of document)", f"(at {where})")
        raise BaselineError(f"{path} is not valid TOML: {message}.") from error
    except RecursionError as error:
        raise BaselineError(f"{path} is nested too deeply to be a baseline") from error
    if fault := _first_fault(text, document):
        raise BaselineError(f"{path}, line {fault.line}: {fault.message}")
    entries = document.get("accepted", [])
    return tuple(Entry(**entry | {"fields": tuple(entry.get("fields", ()))}) for entry in entries)


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise BaselineError(f"{path} is larger than a baseline may be, 1 MiB")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise BaselineError(f"cannot read the baseline {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BaselineError(
            f"{path}, line {line}: this is not UTF-8, which TOML must be"
        ) from error


def read_baseline(path: str | os.PathLike[str] | None) -> Baseline | None:
    if path is None:
        return None
    if not os.fspath(path):
        raise BaselineError("the baseline's name is empty")
    return Baseline(os.fspath(path), _entries_in(_text_of(Path(path)), Path(path)))


def _spelled(entry: Entry) -> str:
    values = {
        "id": entry.id,
        "kind": entry.kind,
        "fields": entry.fields or None,
        "reason": entry.reason or "",
    }
    lines = [
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in values.items()
        if value is not None
    ]
    return f"\n[[accepted]]\n{''.join(lines)}"


def new_baseline_text(entries: Iterable[Entry]) -> str:
    return _HEADING + "".join(map(_spelled, entries))


def entries_so_far(path: Path) -> tuple[Entry, ...]:
    """Returns those of a file that is to be added to, which need not exist."""
    return () if kinds_replaced(path) is None else _entries_in(_text_of(path), path)


def check_for_adding(path: Path) -> None:
    """Fails now if `add_entries` would fail later."""
    check_writable(path)
    entries_so_far(path)
    if kinds_replaced(path) is not None and _lines_matching(_text_of(path), r"\s*accepted\s*="):
        raise BaselineError(f"cannot add to {path}, whose entries are in one list. {_FORM}")


def add_entries(path: Path, entries: Sequence[Entry]) -> None:
    check_for_adding(path)
    if kinds_replaced(path) is None:
        text = new_baseline_text(entries)
    elif entries:
        old = _text_of(path)
        added = ("" if old.endswith("\n") else "\n") + "".join(map(_spelled, entries))
        text = old + (added.replace("\n", "\r\n") if "\r\n" in old else added)
    else:
        return
    with replacing(path) as file:
        file.write(text.encode())

"""The .hwc file: a zip of JSON and raw columns. docs/recording-format.md describes it."""

import json
import zipfile
import zlib
from pathlib import Path

import msgspec
import numpy as np

from hwcount.columns import Column
from hwcount.errors import RecordingError
from hwcount.outputs import replacing
from hwcount.recording.checks import find_fault
from hwcount.recording.model import Catalogue, Recording
from hwcount.sources.tables import Accesses, Samples, Stints
from hwcount.symbols.names import Blocks

VERSION = 1
LARGEST_RECORDING = 8 << 30  # unpacked
LARGEST_CATALOGUE = 256 << 20
_MARK, _CATALOGUE = "hwcount-format", "catalogue.json"
_MARK_OFFSET = 30  # where a zip has the name of its first member
_COLUMNS = {
    "samples": {
        **{"time": "<i8", "thread": "<i4", "cpu": "<i4"},
        **{"code": "<i4", "callers": "<i4", "understood": "?"},
    },
    "accesses": {
        **{"sample": "<i4", "code": "<i4", "address": "<u8"},
        **{"size": "<u2", "op": "u1", "charged": "?", "block": "<i4"},
    },
    "blocks": {
        **{"object": "<i4", "address": "<u8", "size": "<u8"},
        **{"memory": "<i4", "position": "<u8", "allocation": "<i4"},
    },
    "stints": {"thread": "<i4", "start": "<i8", "end": "<i8"},
}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError)


def write_recording(recording: Recording, path: Path) -> None:
    tables = {name: getattr(recording, name).columns() for name in _COLUMNS}
    tables["accesses"]["block"] = recording.access_blocks
    with (
        replacing(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(_MARK, f"{VERSION}\n", zipfile.ZIP_STORED)
        archive.writestr(_CATALOGUE, json.dumps(msgspec.to_builtins(recording.catalogue)))
        for table, kinds in _COLUMNS.items():
            for name, kind in kinds.items():
                column = np.ascontiguousarray(tables[table][name], kind)
                archive.writestr(f"{table}/{name}", column.view(np.uint8).data)


def _unpack(archive: zipfile.ZipFile, path: Path) -> Recording:
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    others = sum(size for name, size in sizes.items() if "/" not in name)
    if sum(sizes.values()) > LARGEST_RECORDING or others > LARGEST_CATALOGUE:
        raise RecordingError(
            f"{path} is too large: the limit is {LARGEST_RECORDING >> 30} GiB unpacked, "
            f"with {LARGEST_CATALOGUE >> 20} MiB of names"
        )
    if (version := int(archive.read(_MARK))) != VERSION:
        raise RecordingError(
            f"{path} has format version {version}, and this hwcount reads version {VERSION}; "
            "a newer hwcount may read it"
        )
    catalogue = msgspec.convert(json.loads(archive.read(_CATALOGUE)), Catalogue, str_keys=True)

    def columns(table: str) -> dict[str, Column]:
        kinds = _COLUMNS[table].items()
        return {name: np.frombuffer(archive.read(f"{table}/{name}"), kind) for name, kind in kinds}

    accesses = columns("accesses")
    access_blocks = accesses.pop("block")
    return Recording(
        catalogue,
        Samples(**columns("samples")),
        Accesses(**accesses),
        access_blocks,
        Blocks(**columns("blocks")),
        Stints(**columns("stints")),
    )


def read_recording(path: Path) -> Recording:
    try:
        with path.open("rb") as file:
            start = file.read(_MARK_OFFSET + len(_MARK))
            if not start.endswith(_MARK.encode()):
                cause = "not an hwcount recording" if start else "empty"
                raise RecordingError(f"{path} is {cause}")
            with zipfile.ZipFile(file) as archive:
                recording = _unpack(archive, path)
    except (*_DAMAGE, msgspec.ValidationError) as error:
        detail = "its end is missing" if "not a zip" in str(error) else error
        raise RecordingError(f"{path} is truncated or damaged: {detail}") from error
    except OSError as error:
        raise RecordingError(f"cannot read {path}: {error.strerror or error}") from error
    if fault := find_fault(recording):
        raise RecordingError(f"{path} is damaged: its {fault} do not fit together")
    return recording

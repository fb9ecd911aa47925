"""A recording in a .hwc file: JSON and raw columns."""

from dataclasses import fields, replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from hwcount._util.columns import Column
from hwcount.data.objects import Blocks
from hwcount.data.recording import Catalogue, Recording
from hwcount.data.tables import (
    Accesses,
    HardwareInfo,
    InstructionTotals,
    MissRows,
    ModelCounts,
    RegionIntervals,
    RunIntervals,
    Samples,
)
from hwcount.errors import RecordingError
from hwcount.storage.container import read_json, read_member, write_json, writing
from hwcount.storage.old_doubts import with_doubts_from_notes
from hwcount.storage.old_repeats import proven_repeats
from hwcount.storage.validation import find_fault

_CATALOGUE = "catalogue.json"
_REPEATED, _CPU_TIME = "tallies/repeated", "details/cpu_time"  # which a recording may lack
_COLUMNS = {
    "samples": {
        **{"time": "<i8", "thread": "<i4", "cpu": "<i4"},
        **{"code": "<i4", "callers": "<i4", "understood": "?"},
    },
    "accesses": {
        **{"sample": "<i4", "code": "<i4", "address": "<u8"},
        **{"size": "<u2", "op": "u1", "charged": "?", "block": "<i4", "route": "<i4"},
    },
    "blocks": {
        **{"object": "<i4", "address": "<u8", "size": "<u8"},
        **{"memory": "<i4", "position": "<u8", "allocation": "<i4"},
    },
    "stints": {"thread": "<i4", "start": "<i8", "end": "<i8"},
    "visits": {"region": "<i4", "pid": "<i4", "tid": "<i4", "start": "<i8", "end": "<i8"},
    "details": {"latency": "<u4", "data_source": "<u8", "period": "<u8", "cpu_time": "<u8"},
    "tallies": {
        **{"misses": "<i8", "invalidations": "<i8", "true": "?", "other": "<i4"},
        **{"reads": "<i8", "writes": "<i8", "lines": "<u8", "repeated": "?"},
    },
    "sites": {
        f.name: "<i4" if f.name in ("thread", "code") else "<i8" for f in fields(InstructionTotals)
    },
}


def write_recording(recording: Recording, path: Path) -> None:
    parts = vars(recording) | (recording.model._asdict() if recording.model else {})
    tables = {name: parts[name].columns() for name in _COLUMNS if parts.get(name) is not None}
    tables["accesses"] |= {"block": recording.access_blocks, "route": recording.access_paths}
    with writing(path) as archive:
        write_json(archive, _CATALOGUE, recording.catalogue)
        for table in tables:
            for name, kind in _COLUMNS[table].items():
                column = np.ascontiguousarray(tables[table][name], kind)
                archive.writestr(f"{table}/{name}", column.view(np.uint8).data)


def _check_lengths(archive: ZipFile) -> None:
    """Before anything is unpacked. A table has all its columns or none."""
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    for table, kinds in _COLUMNS.items():
        rows = {
            sizes[name] / np.dtype(kind).itemsize if name in sizes else None
            for column, kind in kinds.items()
            if (name := f"{table}/{column}") not in (_REPEATED, _CPU_TIME) or name in sizes
        }
        if len(rows) > 1:
            raise ValueError(f"the columns of its {table} differ in length")


def read_recording(archive: ZipFile, path: Path) -> Recording:
    has_repeats = _REPEATED in archive.namelist()

    def column(name: str, kind: str) -> Column:
        if name == _REPEATED and not has_repeats:
            return np.zeros(archive.getinfo("tallies/true").file_size, bool)
        if name == _CPU_TIME and name not in archive.namelist():
            return np.zeros(archive.getinfo("details/period").file_size // 8, kind)
        return np.frombuffer(read_member(archive, name), kind)

    def columns(table: str) -> dict[str, Column]:
        return {name: column(f"{table}/{name}", kind) for name, kind in _COLUMNS[table].items()}

    _check_lengths(archive)
    accesses = columns("accesses")
    access_blocks, access_paths = accesses.pop("block"), accesses.pop("route")
    catalogue = read_json(archive, _CATALOGUE, Catalogue)
    recording = Recording(
        replace(catalogue, run=with_doubts_from_notes(catalogue.run)),
        Samples(**columns("samples")),
        Accesses(**accesses),
        access_blocks,
        access_paths,
        Blocks(**columns("blocks")),
        RunIntervals(**columns("stints")),
        HardwareInfo(**columns("details")) if "details/latency" in archive.namelist() else None,
        ModelCounts(MissRows(**columns("tallies")), InstructionTotals(**columns("sites")))
        if {"sites/code", "tallies/true"} & set(archive.namelist())
        else None,
        RegionIntervals(**columns("visits")) if "visits/region" in archive.namelist() else None,
    )
    if fault := find_fault(recording):
        raise RecordingError(f"{path} is damaged: its {fault} do not fit together")
    if recording.model and not has_repeats:
        miss_rows = replace(recording.model.miss_rows, repeated=proven_repeats(recording))
        return replace(recording, model=recording.model._replace(miss_rows=miss_rows))
    return recording

"""This module writes a recording to a .hwc file, and reads one back."""

from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from hwcount._util.columns import Column
from hwcount.data.objects import Blocks
from hwcount.data.recording import Catalogue, Recording
from hwcount.data.scheduling import BlockedStacks, Pauses, Scheduling, ThreadLives
from hwcount.data.tables import (
    Accesses,
    HardwareInfo,
    InstructionTotals,
    MissRows,
    ModelCounts,
    PlacedLoads,
    RegionIntervals,
    RunIntervals,
    Samples,
)
from hwcount.errors import RecordingError
from hwcount.storage import table_schema as tables
from hwcount.storage.container import converted, read_json, read_member, write_json, writing
from hwcount.storage.schema import CATALOGUE_MEMBER, StoredCatalogue
from hwcount.storage.table_schema import StoredTable
from hwcount.storage.upgrade import fill_in_for_older_readers, upgrade_catalogue, upgrade_recording
from hwcount.storage.validation import find_fault


def _tables_of(recording: Recording) -> Iterator[tuple[StoredTable, dict[str, Column]]]:
    names = {"block": recording.access_blocks, "path": recording.access_paths}
    yield tables.SAMPLES, recording.samples.columns()
    yield tables.ACCESSES, recording.accesses.columns() | names
    yield tables.BLOCKS, recording.blocks.columns()
    yield tables.RUN_INTERVALS, recording.run_intervals.columns()
    if recording.region_intervals is not None:
        yield tables.REGION_INTERVALS, recording.region_intervals.columns()
    if recording.placed_loads is not None:
        yield tables.PLACED_LOADS, recording.placed_loads.columns()
    if recording.hardware is not None:
        yield tables.HARDWARE, recording.hardware.columns()
    if recording.scheduling is not None:
        yield tables.THREAD_LIVES, recording.scheduling.lives.columns()
        yield tables.PAUSES, recording.scheduling.pauses.columns()
        yield tables.BLOCKED_STACKS, recording.scheduling.stacks.columns()
    if recording.model is not None:
        yield tables.MISS_ROWS, recording.model.miss_rows.columns()
        yield tables.INSTRUCTION_TOTALS, recording.model.instruction_totals.columns()


def write_recording(recording: Recording, path: Path) -> None:
    catalogue = converted(recording.catalogue, StoredCatalogue)
    fill_in_for_older_readers(catalogue)
    with writing(path) as archive:
        write_json(archive, CATALOGUE_MEMBER, catalogue)
        for table, columns in _tables_of(recording):
            for name, stored in table.columns.items():
                values = np.ascontiguousarray(columns[name], stored.dtype)
                archive.writestr(table.member(stored), values.view(np.uint8).data)


def _row_count(archive: ZipFile, table: StoredTable) -> int | None:
    """Returns None if the file lacks the table. This unpacks nothing."""
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    counts: set[float | None] = set()
    for stored in table.columns.values():
        if table.member(stored) in sizes:
            counts.add(sizes[table.member(stored)] / np.dtype(stored.dtype).itemsize)
        elif stored.default is None:
            counts.add(None)
    if len(counts) > 1:
        raise ValueError(f"the columns of its {table.folder} differ in length")
    count = counts.pop()
    return None if count is None else int(count)


def _read_table(archive: ZipFile, table: StoredTable) -> dict[str, Column]:
    columns = {}
    for name, stored in table.columns.items():
        member = table.member(stored)
        if stored.default is None or member in archive.namelist():
            columns[name] = np.frombuffer(read_member(archive, member), stored.dtype)
        else:
            columns[name] = np.full(_row_count(archive, table) or 0, stored.default, stored.dtype)
    return columns


def read_recording(archive: ZipFile, path: Path) -> Recording:
    # Counting the rows checks every table's lengths before anything is unpacked.
    present = [table for table in tables.TABLES if _row_count(archive, table) is not None]
    catalogue = read_json(archive, CATALOGUE_MEMBER, StoredCatalogue)
    upgrade_catalogue(catalogue, archive.namelist())
    hardware = model = region_intervals = placed_loads = scheduling = None
    if tables.HARDWARE in present:
        hardware = HardwareInfo(**_read_table(archive, tables.HARDWARE))
    if tables.MISS_ROWS in present or tables.INSTRUCTION_TOTALS in present:
        model = ModelCounts(
            MissRows(**_read_table(archive, tables.MISS_ROWS)),
            InstructionTotals(**_read_table(archive, tables.INSTRUCTION_TOTALS)),
        )
    if tables.REGION_INTERVALS in present:
        region_intervals = RegionIntervals(**_read_table(archive, tables.REGION_INTERVALS))
    if tables.PLACED_LOADS in present:
        placed_loads = PlacedLoads(**_read_table(archive, tables.PLACED_LOADS))
    if tables.THREAD_LIVES in present:
        scheduling = Scheduling(
            ThreadLives(**_read_table(archive, tables.THREAD_LIVES)),
            Pauses(**_read_table(archive, tables.PAUSES)),
            BlockedStacks(**_read_table(archive, tables.BLOCKED_STACKS)),
        )
    accesses = _read_table(archive, tables.ACCESSES)
    access_blocks, access_paths = accesses.pop("block"), accesses.pop("path")
    recording = Recording(
        catalogue=converted(catalogue, Catalogue),
        samples=Samples(**_read_table(archive, tables.SAMPLES)),
        accesses=Accesses(**accesses),
        access_blocks=access_blocks,
        access_paths=access_paths,
        blocks=Blocks(**_read_table(archive, tables.BLOCKS)),
        run_intervals=RunIntervals(**_read_table(archive, tables.RUN_INTERVALS)),
        hardware=hardware,
        model=model,
        region_intervals=region_intervals,
        placed_loads=placed_loads,
        scheduling=scheduling,
    )
    if fault := find_fault(recording):
        raise RecordingError(f"{path} is damaged: its {fault} do not fit together")
    return upgrade_recording(recording, archive.namelist())

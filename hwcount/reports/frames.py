"""DataFrames. Import this only when one is asked for: pandas is slow to load."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import pandas as pd

from hwcount._util.columns import Column
from hwcount._util.frame_text import encodable, encodable_rows
from hwcount.analysis.classify.line_accesses import objects_of
from hwcount.analysis.classify.reasons import FALSE, TRUE, Classes
from hwcount.analysis.evidence.choose import evidence_of
from hwcount.analysis.explore.grouping import Grouping
from hwcount.analysis.explore.thread_matrix import MAX_PAIRS
from hwcount.analysis.results import Band, Instruction, Summary, Transfer
from hwcount.analysis.verdict.accesses import OP_NAMES, source_location
from hwcount.analysis.waits.results import Wait
from hwcount.data.data_source import LEVELS, REMOTE, DataSources
from hwcount.data.recording import Recording
from hwcount.data.tables import HardwareInfo

# Indexed by `DataSources.hitm`, or by `DataSources.peer` + REMOTE.
_TRANSFER_NAMES = (None, "local", "remote", "peer", "remote peer")


def qualified(frame: pd.DataFrame, summary: Summary, estimates: Sequence[str] = ()) -> pd.DataFrame:
    """Returns the frame, with what a reader must know about its figures in its `attrs`."""
    frame.attrs.update(
        not_measured=summary.not_measured, caveats=[*summary.caveats], estimates=[*estimates]
    )
    return frame


def instruction_frame(summary: Summary) -> pd.DataFrame:
    names = [field.name for field in fields(Instruction)]
    rows = encodable_rows(map(vars, summary.instructions))
    return pd.DataFrame(rows, columns=names).convert_dtypes()


def _categories(indices: Column, names: Sequence[str | None]) -> "pd.Categorical[Any]":
    """Returns the name at each index. Index 0 stands for a missing value."""
    categories = pd.Index([str(name) for name in names[1:]])
    return pd.Categorical.from_codes(indices.astype(np.int8) - 1, categories)


def _thread_columns(recording: Recording) -> pd.DataFrame:
    threads = pd.DataFrame(recording.catalogue.threads, columns=["pid", "tid"])
    return threads.take(recording.samples.thread).reset_index(drop=True)


def _cpu_columns(recording: Recording) -> pd.DataFrame:
    cpus = pd.Series(recording.samples.cpu, dtype="Int32").replace(-1, pd.NA)
    node_of_cpu = pd.Series(recording.catalogue.run.nodes, dtype="Int32")
    nodes = cpus.map(node_of_cpu, na_action="ignore").astype("Int32")
    return pd.DataFrame({"cpu": cpus, "node": nodes})


def _code_columns(recording: Recording) -> pd.DataFrame:
    rows = []
    for number, code in enumerate(recording.catalogue.code):
        place = source_location(recording.catalogue, number)
        rows.append((code.ip, encodable(place.function), encodable(place.file), place.line))
    types = {"ip": "uint64", "function": "category", "file": "category", "line": "Int64"}
    instructions = pd.DataFrame(rows, columns=list(types)).astype(types)
    return instructions.take(recording.samples.code).reset_index(drop=True)


def _access_columns(recording: Recording, classes: Classes) -> pd.DataFrame:
    """Returns the charged accesses, indexed by their samples."""
    accesses = recording.accesses
    rows = np.flatnonzero(accesses.charged)
    labels = [encodable(found.label) for found in recording.catalogue.objects]
    kinds = pd.Series(classes.of_access[rows]).map({FALSE: "false", TRUE: "true"})
    columns = {
        "address": pd.array(accesses.address[rows], "UInt64"),
        "size": pd.Series(accesses.size[rows], dtype="UInt16").replace(0, pd.NA),
        "op": pd.Series(accesses.op[rows]).map(OP_NAMES).astype("category"),
        "object": pd.Series(labels, dtype="category").array[objects_of(recording, rows)],
        "kind": kinds.astype("category"),
    }
    return pd.DataFrame(columns).set_axis(pd.Index(accesses.sample[rows]))


def _hardware_columns(hardware: HardwareInfo) -> pd.DataFrame:
    sources = DataSources(hardware.data_source)
    transfers = np.where(sources.peer, sources.peer + REMOTE, sources.hitm)
    columns = {
        "latency": pd.Series(hardware.latency, dtype="UInt32").replace(0, pd.NA),
        "level": _categories(sources.levels, LEVELS),
        "hitm": _categories(transfers, _TRANSFER_NAMES),
    }
    return pd.DataFrame(columns)


def sample_frame(recording: Recording, classes: Classes) -> pd.DataFrame:
    evidence = evidence_of(recording)
    parts = [
        pd.DataFrame({"time": recording.samples.time / 1e9}),
        _thread_columns(recording),
        _cpu_columns(recording),
        _code_columns(recording),
    ]
    frame = pd.concat(parts, axis="columns").assign(**evidence.extra_sample_columns())
    frame = frame.join(_access_columns(recording, classes))
    return frame.join(_hardware_columns(evidence.hardware_info()))


def matrix_frame(transfers: Sequence[Transfer]) -> pd.DataFrame:
    tids = sorted({pair.taken_by for pair in transfers} | {pair.taken_from for pair in transfers})
    # Where the list was cut short, a pair that is not in it is unknown.
    unlisted = 0 if len(transfers) < MAX_PAIRS else None
    frame = pd.DataFrame(
        unlisted,
        index=pd.Index(tids, name="taken_by"),
        columns=pd.Index(tids, name="taken_from"),
        dtype="Int64",
    )
    for pair in transfers:
        frame.loc[pair.taken_by, pair.taken_from] = pair.count
    return frame


def waiting_frame(summary: Summary) -> pd.DataFrame:
    waiting = summary.waiting
    rows = encodable_rows(map(vars, waiting.waits if waiting else []))
    frame = pd.DataFrame(rows, columns=[field.name for field in fields(Wait)]).convert_dtypes()
    figures = asdict(waiting) if waiting else {}
    figures.pop("waits", None)
    frame.attrs.update(figures, not_measured=summary.waiting_not_measured)
    return frame


def timeline_frame(bands: Sequence[Band]) -> pd.DataFrame:
    return pd.DataFrame(map(vars, bands), columns=[field.name for field in fields(Band)])


def grouping_frame(grouping: Grouping) -> pd.DataFrame:
    return pd.DataFrame(encodable_rows(grouping.rows), columns=grouping.columns).convert_dtypes()

"""DataFrames. Import this only when one is asked for: pandas is slow to load."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from hwcount._util.columns import Column
from hwcount._util.frame_text import encodable, encodable_rows
from hwcount.analysis.classify.rules import FALSE, TRUE
from hwcount.analysis.classify.sampled import Classes
from hwcount.analysis.explore.grouping import Grouping
from hwcount.analysis.explore.thread_matrix import MAX_PAIRS
from hwcount.analysis.results import Band, Instruction, Summary, Transfer
from hwcount.analysis.verdict.accesses import OP_NAMES, own_frame
from hwcount.data.data_source import LEVELS, REMOTE, DataSources
from hwcount.data.recording import Recording
from hwcount.data.tables import HardwareInfo


def instruction_frame(summary: Summary) -> pd.DataFrame:
    names = [field.name for field in fields(Instruction)]
    rows = encodable_rows(map(vars, summary.instructions))
    return pd.DataFrame(rows, columns=names).convert_dtypes()


def _named(codes: Column, names: Sequence[str | None]) -> "pd.Categorical[Any]":
    """Code 0 stands for none."""
    return pd.Categorical.from_codes(codes.astype(np.int8) - 1, pd.Index(list(map(str, names[1:]))))


def _hardware_columns(recording: Recording) -> pd.DataFrame:
    """Empty values where the source is not the hardware."""
    nothing = np.zeros(len(recording.samples), np.uint64)
    hardware = HardwareInfo(*[nothing] * 4) if recording.hardware is None else recording.hardware
    sources = DataSources(hardware.data_source)
    transfers = np.where(sources.peer, sources.peer + REMOTE, sources.hitm)
    return pd.DataFrame(
        {
            "latency": pd.Series(hardware.latency, dtype="UInt32").replace(0, pd.NA),
            "level": _named(sources.levels, LEVELS),
            "hitm": _named(transfers, (None, "local", "remote", "peer", "remote peer")),
        }
    )


def sample_frame(recording: Recording, classes: Classes) -> pd.DataFrame:
    catalogue, samples, accesses = recording.catalogue, recording.samples, recording.accesses
    threads = pd.DataFrame(catalogue.threads, columns=["pid", "tid"])
    code = pd.DataFrame(
        [
            (code.ip, *map(encodable, own_frame(catalogue, n)[:3]))
            for n, code in enumerate(catalogue.code)
        ],
        columns=["ip", "function", "file", "line"],
    ).astype({"ip": "uint64", "function": "category", "file": "category", "line": "Int64"})
    rows = np.flatnonzero(accesses.charged)
    labels = pd.Series([encodable(found.label) for found in catalogue.objects], dtype="category")
    data = pd.DataFrame(
        {
            "address": pd.array(accesses.address[rows], "UInt64"),
            "size": pd.Series(accesses.size[rows], dtype="UInt16").replace(0, pd.NA),
            "op": pd.Series(accesses.op[rows]).map(OP_NAMES).astype("category"),
            "object": labels.array[recording.blocks.object[recording.access_blocks[rows]]],
            "kind": pd.Series(classes.of_access[rows])
            .map({FALSE: "false", TRUE: "true"})
            .astype("category"),
        }
    ).set_axis(pd.Index(accesses.sample[rows]))
    cpus = pd.Series(samples.cpu, dtype="Int32").replace(-1, pd.NA)
    nodes = pd.Series(catalogue.run.nodes, dtype="Int32")
    parts = [
        pd.DataFrame({"time": samples.time / 1e9}),
        threads.take(samples.thread).reset_index(drop=True),
        pd.DataFrame({"cpu": cpus, "node": cpus.map(nodes, na_action="ignore").astype("Int32")}),
        code.take(samples.code).reset_index(drop=True),
    ]
    if model := recording.model:
        counts = {
            name: getattr(model.miss_rows, name)
            for name in ("misses", "invalidations", "reads", "writes")
        }
        parts.append(pd.DataFrame(counts))
    return pd.concat(parts, axis="columns").join(data).join(_hardware_columns(recording))


def matrix_frame(transfers: Sequence[Transfer]) -> pd.DataFrame:
    tids = sorted({tid for pair in transfers for tid in (pair.taken_by, pair.taken_from)})
    axes = pd.Index(tids, name="taken_by"), pd.Index(tids, name="taken_from")
    # Where the list was cut short, a pair that is not in it is unknown.
    frame = pd.DataFrame(0 if len(transfers) < MAX_PAIRS else None, *axes, dtype="Int64")
    for pair in transfers:
        frame.loc[pair.taken_by, pair.taken_from] = pair.count
    return frame


def timeline_frame(bands: Sequence[Band]) -> pd.DataFrame:
    return pd.DataFrame(map(vars, bands), columns=[field.name for field in fields(Band)])


def grouping_frame(grouping: Grouping) -> pd.DataFrame:
    return pd.DataFrame(encodable_rows(grouping.rows), columns=grouping.columns).convert_dtypes()

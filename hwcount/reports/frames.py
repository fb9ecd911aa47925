"""DataFrames. Import this only when one is asked for: pandas is slow to load."""

from dataclasses import fields

import numpy as np
import pandas as pd

from hwcount.analysis.accesses import OP_NAMES, own_frame
from hwcount.analysis.classification import Classes
from hwcount.analysis.results import Instruction, Summary
from hwcount.analysis.rules import FALSE, TRUE
from hwcount.recording.model import Recording


def instruction_frame(summary: Summary) -> pd.DataFrame:
    names = [field.name for field in fields(Instruction)]
    return pd.DataFrame(map(vars, summary.instructions), columns=names).convert_dtypes()


def sample_frame(recording: Recording, classes: Classes) -> pd.DataFrame:
    catalogue, samples, accesses = recording.catalogue, recording.samples, recording.accesses
    threads = pd.DataFrame(catalogue.threads, columns=["pid", "tid"])
    code = pd.DataFrame(
        [(code.ip, *own_frame(catalogue, n)[:3]) for n, code in enumerate(catalogue.code)],
        columns=["ip", "function", "file", "line"],
    ).astype({"ip": "uint64", "function": "category", "file": "category", "line": "Int64"})
    rows = np.flatnonzero(accesses.charged)
    labels = pd.Series([found.label for found in catalogue.objects], dtype="category")
    data = pd.DataFrame(
        {
            "address": pd.array(accesses.address[rows], "UInt64"),
            "size": pd.array(accesses.size[rows], "UInt16"),
            "op": pd.Series(accesses.op[rows]).map(OP_NAMES).astype("category"),
            "object": labels.array[recording.blocks.object[recording.access_blocks[rows]]],
            "kind": pd.Series(classes.of_access[rows])
            .map({FALSE: "false", TRUE: "true"})
            .astype("category"),
        }
    ).set_axis(pd.Index(accesses.sample[rows]))
    parts = [
        pd.DataFrame({"time": samples.time / 1e9}),
        threads.take(samples.thread).reset_index(drop=True),
        pd.DataFrame({"cpu": samples.cpu}),
        code.take(samples.code).reset_index(drop=True),
    ]
    return pd.concat(parts, axis="columns").join(data)

"""The model's records of misses and of activity, as the rows of a capture.

A row stands for many accesses: either the true or the false sharing of one record, or the use of
some lines in one slot.
"""

from dataclasses import dataclass, fields

import numpy as np

from hwcount._util.columns import Column, Table
from hwcount.data.access_ops import READ, WRITE
from hwcount.data.tables import MissRows


@dataclass(frozen=True)
class ModelAccesses(Table):
    """Who made each row's accesses, when and where. `MissRows` has the counts."""

    thread: Column  # by the model's own numbers
    slot: Column
    cpu: Column
    ip: Column
    callers: Column  # a few return addresses for each row; 0 where unknown
    stack: Column  # the number of a sampled stack, or 0
    address: Column
    size: Column
    op: Column
    era: Column  # see shared_spaces.py


def _sharing_rows(misses: Column, kind: str) -> tuple[ModelAccesses, MissRows]:
    """Returns a row for each record that has sharing of this kind, "false" or "true"."""
    invalidations = f"{kind}_invalidations"
    records = misses[(misses[kind] > 0) | (misses[invalidations] > 0)]
    accesses = ModelAccesses(*(records[field.name] for field in fields(ModelAccesses)))
    zeros = np.zeros(len(records), np.int64)
    counts = MissRows(
        misses=np.maximum(records[kind], 0),
        invalidations=records[invalidations],
        true=np.full(len(records), kind == "true"),
        other=records["other"],
        reads=zeros,
        writes=zeros,
        lines=zeros.astype(np.uint64),
        repeated=records["repeated"] != 0,
    )
    return accesses, counts


def _site_keys(threads: Column, ips: Column) -> Column:
    keys: Column = threads.astype(np.uint64) << np.uint64(32) | ips.astype(np.uint32)
    return keys


def _full_ips(activity: Column, sites: Column) -> Column:
    """Returns each record's instruction. For speed, the model notes only its address's low half."""
    keys = _site_keys(sites["thread"], sites["ip"])
    order = np.argsort(keys)
    found = np.searchsorted(keys[order], _site_keys(activity["thread"], activity["ip_low"]))
    ips: Column = sites["ip"][order[np.minimum(found, len(order) - 1)]]
    return ips


def _activity_rows(
    activity: Column, sites: Column, caller_depth: int
) -> tuple[ModelAccesses, MissRows]:
    ops = np.where(activity["reads"] > 0, READ, 0) | np.where(activity["writes"] > 0, WRITE, 0)
    accesses = ModelAccesses(
        thread=activity["thread"],
        slot=activity["slot"],
        cpu=activity["cpu"],
        ip=_full_ips(activity, sites),
        callers=np.zeros((len(activity), caller_depth), np.uint64),
        stack=np.zeros(len(activity), np.uint32),
        address=activity["address"],
        size=np.zeros(len(activity), np.uint8),
        op=ops.astype(np.uint8),
        era=activity["era"],
    )
    zeros = np.zeros(len(activity), np.int64)
    never = np.zeros(len(activity), bool)
    counts = MissRows(
        misses=zeros,
        invalidations=zeros,
        true=never,
        other=zeros,
        reads=activity["reads"],
        writes=activity["writes"],
        lines=activity["lines"],
        repeated=never,
    )
    return accesses, counts


def model_rows(misses: Column, activity: Column, sites: Column) -> tuple[ModelAccesses, MissRows]:
    """Returns two tables with the same rows: false sharing, then true sharing, then activity."""
    parts = [
        _sharing_rows(misses, "false"),
        _sharing_rows(misses, "true"),
        _activity_rows(activity, sites, caller_depth=misses["callers"].shape[1]),
    ]
    accesses, counts = zip(*parts, strict=True)
    return ModelAccesses.join(accesses), MissRows.join(counts)

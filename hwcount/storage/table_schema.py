"""The tables of a .hwc file. Each column is one member of the zip, named FOLDER/KEY.

A column is listed under the name that it has in the code. A new one needs a default, which is what
older files get.
"""

from typing import NamedTuple


class StoredColumn(NamedTuple):
    key: str
    dtype: str
    default: int | None = None  # without one, a file that lacks the column is damaged


class StoredTable(NamedTuple):
    folder: str
    columns: dict[str, StoredColumn]

    def member(self, column: StoredColumn) -> str:
        return f"{self.folder}/{column.key}"


SAMPLES = StoredTable(
    "samples",
    {
        "time": StoredColumn("time", "<i8"),
        "thread": StoredColumn("thread", "<i4"),
        "cpu": StoredColumn("cpu", "<i4"),
        "code": StoredColumn("code", "<i4"),
        "callers": StoredColumn("callers", "<i4"),
        "understood": StoredColumn("understood", "?"),
    },
)
ACCESSES = StoredTable(
    "accesses",
    {
        "sample": StoredColumn("sample", "<i4"),
        "code": StoredColumn("code", "<i4"),
        "address": StoredColumn("address", "<u8"),
        "size": StoredColumn("size", "<u2"),
        "op": StoredColumn("op", "u1"),
        "charged": StoredColumn("charged", "?"),
        "block": StoredColumn("block", "<i4"),
        "path": StoredColumn("route", "<i4"),
    },
)
PLACED_LOADS = StoredTable(
    "placed_loads",
    {
        "sample": StoredColumn("sample", "<i4"),
        "block": StoredColumn("block", "<i4"),
    },
)
BLOCKS = StoredTable(
    "blocks",
    {
        "object": StoredColumn("object", "<i4"),
        "address": StoredColumn("address", "<u8"),
        "size": StoredColumn("size", "<u8"),
        "memory": StoredColumn("memory", "<i4"),
        "position": StoredColumn("position", "<u8"),
        "allocation": StoredColumn("allocation", "<i4"),
    },
)
RUN_INTERVALS = StoredTable(
    "stints",
    {
        "thread": StoredColumn("thread", "<i4"),
        "start": StoredColumn("start", "<i8"),
        "end": StoredColumn("end", "<i8"),
    },
)
REGION_INTERVALS = StoredTable(
    "visits",
    {
        "region": StoredColumn("region", "<i4"),
        "pid": StoredColumn("pid", "<i4"),
        "tid": StoredColumn("tid", "<i4"),
        "start": StoredColumn("start", "<i8"),
        "end": StoredColumn("end", "<i8"),
    },
)
HARDWARE = StoredTable(
    "details",
    {
        "latency": StoredColumn("latency", "<u4"),
        "data_source": StoredColumn("data_source", "<u8"),
        "period": StoredColumn("period", "<u8"),
        "cpu_time": StoredColumn("cpu_time", "<u8", default=0),
    },
)
MISS_ROWS = StoredTable(
    "tallies",
    {
        "misses": StoredColumn("misses", "<i8"),
        "invalidations": StoredColumn("invalidations", "<i8"),
        "true": StoredColumn("true", "?"),
        "other": StoredColumn("other", "<i4"),
        "reads": StoredColumn("reads", "<i8"),
        "writes": StoredColumn("writes", "<i8"),
        "lines": StoredColumn("lines", "<u8"),
        "repeated": StoredColumn("repeated", "?", default=False),
    },
)
INSTRUCTION_TOTALS = StoredTable(
    "sites",
    {
        "thread": StoredColumn("thread", "<i4"),
        "code": StoredColumn("code", "<i4"),
        "accesses": StoredColumn("accesses", "<i8"),
        "cold": StoredColumn("cold", "<i8"),
        "capacity": StoredColumn("capacity", "<i8"),
        "conflict": StoredColumn("conflict", "<i8"),
        "false": StoredColumn("false", "<i8"),
        "true": StoredColumn("true", "<i8"),
        "false_invalidations": StoredColumn("false_invalidations", "<i8"),
        "true_invalidations": StoredColumn("true_invalidations", "<i8"),
    },
)
THREAD_LIVES = StoredTable(
    "lives",
    {
        "pid": StoredColumn("pid", "<i4"),
        "tid": StoredColumn("tid", "<i4"),
        "start": StoredColumn("start", "<i8"),
        "end": StoredColumn("end", "<i8"),
    },
)
PAUSES = StoredTable(
    "pauses",
    {
        "tid": StoredColumn("tid", "<i4"),
        "start": StoredColumn("start", "<i8"),
        "end": StoredColumn("end", "<i8"),
        "cause": StoredColumn("cause", "u1"),
    },
)
BLOCKED_STACKS = StoredTable(
    "blocked",
    {
        "tid": StoredColumn("tid", "<i4"),
        "time": StoredColumn("time", "<i8"),
        "code": StoredColumn("code", "<i4"),
        "callers": StoredColumn("callers", "<i4"),
        "futex": StoredColumn("futex", "<u8"),
    },
)
TABLES = (
    SAMPLES,
    ACCESSES,
    PLACED_LOADS,
    BLOCKS,
    RUN_INTERVALS,
    REGION_INTERVALS,
    HARDWARE,
    MISS_ROWS,
    INSTRUCTION_TOTALS,
    THREAD_LIVES,
    PAUSES,
    BLOCKED_STACKS,
)

"""A finding's table of accesses, which the terminal report and the page both show."""

from collections import Counter, defaultdict
from typing import NamedTuple

from hwcount.analysis.plurals import plural, plural_is
from hwcount.analysis.results import Access, Finding
from hwcount.reports.phrases import shorten, where

_MAX_SEPARATE_ADDRESSES = 32  # with more, a row is for a thread and not for a field
_MAX_NAMED_THREADS = 2


class AccessRow(NamedTuple):
    first: Access
    counts: tuple[int, ...]
    op: str
    data: str
    threads: str


class AccessTable(NamedTuple):
    count_titles: list[str]
    rows: list[AccessRow]
    remark: str | None


class _AccessGroup:
    """The accesses of one row."""

    def __init__(self) -> None:
        self.accesses: list[Access] = []
        self.data_names: list[str] = []
        self.count = 0
        self.transfers = 0

    def add(self, access: Access, data_name: str) -> None:
        self.accesses.append(access)
        self.data_names.append(data_name)
        self.count += access.count
        for transfers in (access.hitm_local, access.hitm_remote, access.peer, access.invalidations):
            self.transfers += transfers or 0

    @property
    def is_counted(self) -> bool:
        """A sample can show an access without being charged to it."""
        return bool(self.count or self.transfers)

    @property
    def writes(self) -> bool:
        return any(access.op != "read" for access in self.accesses)

    def to_row(self, with_transfers: bool) -> AccessRow:
        first = self.accesses[0]
        one_op = all(access.op == first.op for access in self.accesses)
        data = self.data_names[0]
        if other_names := len(set(self.data_names)) - 1:
            data += f" and {other_names:,} more"
        tids = sorted({tid for access in self.accesses for tid in access.tids})
        threads = f"{len(tids)} threads"
        if len(tids) <= _MAX_NAMED_THREADS:
            threads = ", ".join(map(str, tids))
        return AccessRow(
            first=first,
            counts=(self.count, self.transfers) if with_transfers else (self.count,),
            op=first.op if one_op else "update",
            data=data,
            threads=threads,
        )


def _data_name(access: Access, is_ambiguous: bool) -> str:
    if not access.field:
        return f"{access.address:#x}"
    if access.field.startswith("+"):
        block = access.address - int(access.field, 16)
        return f"{block:#x}{access.field}"
    if is_ambiguous:
        return f"{access.field} at {access.address:#x}"
    return access.field


def _group_accesses(accesses: list[Access]) -> list[_AccessGroup]:
    """Groups by field and source line, or by thread and source line if there are many fields."""
    by_thread = len({access.address for access in accesses}) > _MAX_SEPARATE_ADDRESSES
    places = {(access.field, access.address) for access in accesses}
    addresses_per_field = Counter(field for field, _ in places)
    groups: dict[tuple[object, ...], _AccessGroup] = defaultdict(_AccessGroup)
    for access in accesses:
        is_ambiguous = addresses_per_field[access.field] > 1 and not by_thread
        name = _data_name(access, is_ambiguous)
        groups[access.kind, where(access), access.tids[0] if by_thread else name].add(access, name)
    return sorted(groups.values(), key=lambda group: -group.count - group.transfers)


def _transfers_title(access: Access) -> str:
    """Returns the title for the kinds of line transfer that the source knows, or "" for none."""
    counts = {"HITM": access.hitm_local, "peer": access.peer, "invalidations": access.invalidations}
    return " or ".join(title for title, count in counts.items() if count is not None)


def _remarks(finding: Finding, groups: list[_AccessGroup], shown: list[_AccessGroup]) -> list[str]:
    """Returns what the rows hold besides the object's accesses, and what they lack."""
    neighbours = set(map(id, finding.neighbours))
    is_own = [[id(access) not in neighbours for access in group.accesses] for group in shown]
    remarks = []
    if other_rows := sum(not any(row) for row in is_own):
        remarks.append(f"{plural_is(other_rows, 'row')} for other data on the same cache lines.")
    if hidden := finding.access_count - sum(map(sum, is_own)):
        remarks.append(f"Not shown: {plural(hidden, 'quieter access')} to this object.")
    elif any(group.is_counted for group in groups[len(shown) :]):
        remarks.append("Not shown: quieter accesses to other data.")
    # Reads alone would not explain the finding.
    writer = next((group for group in groups if group.writes), None)
    if writer and not any(group.writes for group in shown):
        data = shorten(writer.data_names[0])
        remarks.append(f"{where(writer.accesses[0])} was also seen to write {data}.")
    return remarks


def access_table(finding: Finding, unit: str, max_rows: int) -> AccessTable:
    groups = _group_accesses(finding.accesses + finding.neighbours)
    transfers_title = _transfers_title(finding.accesses[0])
    titles = [unit, transfers_title] if transfers_title else [unit]
    shown = [group for group in groups if group.is_counted][:max_rows]
    rows = [group.to_row(with_transfers=bool(transfers_title)) for group in shown]
    return AccessTable(titles, rows, " ".join(_remarks(finding, groups, shown)) or None)

"""The results. Their fields are the keys of the JSON: see docs/reference/json.md."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from hwcount.analysis.waits.results import Waiting
from hwcount.data.code import Frame
from hwcount.data.doubts import Doubt
from hwcount.data.objects import Storage
from hwcount.data.types import Declaration

Verdict: TypeAlias = Literal["false_sharing", "true_sharing", "clean", "inconclusive"]
Kind: TypeAlias = Literal["false", "true", "mixed"]
Change: TypeAlias = Literal[
    "pad_elements", "pad_slices", "separate_fields", "separate_objects", "none"
]
Cost: TypeAlias = Literal["likely", "doubtful"]
CostUnit: TypeAlias = Literal["seconds", "samples", "misses"]
RiskCause: TypeAlias = Literal["alignment", "line_size"]

# The names of the cache model's counts.
PRIVATE_MISSES = ("cold", "capacity", "conflict")  # no other thread has a part in these
SHARING_MISSES = ("false", "true")
SHARING_COUNTS = (*SHARING_MISSES, "false_invalidations", "true_invalidations")


@dataclass(frozen=True)
class Location:
    function: str
    file: str | None
    line: int | None


@dataclass(frozen=True)
class StackFrame(Location):
    library: bool  # part of a language's runtime or of the system


@dataclass(frozen=True)
class Access:
    """The contended accesses that one instruction made to one address."""

    kind: Literal["false", "true"]
    address: int
    size: int | None
    field: str | None
    op: str
    pid: int
    tids: list[int]
    cpus: list[int] | None
    nodes: list[int] | None
    count: int  # samples charged to it, or misses
    seen: int | None  # samples that showed it, charged or not
    ip: int
    function: str
    file: str | None
    line: int | None
    callers: list[Location]
    latency: float | None = None
    hitm_local: int | None = None
    hitm_remote: int | None = None
    peer: int | None = None
    invalidations: int | None = None


@dataclass(frozen=True)
class Stack:
    """One path of calls by which a finding's accesses were reached."""

    count: int  # samples, or misses
    share: float  # of the finding
    truncated: bool  # its outer frames are not known
    frames: list[StackFrame]  # innermost first, with those that were inlined


def count_with_invalidations(access: Access) -> int:
    return access.count + (access.invalidations or 0)


@dataclass(frozen=True)
class SharedObject:
    storage: Storage
    name: str | None
    type: str | None
    allocated_at: str | None
    allocation: list[Location]  # the allocating line, then its callers


@dataclass(frozen=True)
class ByteUse:
    pid: int
    tid: int
    bytes: str  # for each byte of the line: "W" written, "r" only read, "." untouched


@dataclass(frozen=True)
class LineMap:
    address: int | None  # None for a pattern that repeats through an interleaved array
    threads: list[ByteUse]


@dataclass(frozen=True)
class Speedup:
    """How many times less CPU time the run would take without this false sharing."""

    estimate: float
    low: float
    high: float

    def __getitem__(self, key: str) -> float:
        value: float = vars(self)[key]
        return value


@dataclass(frozen=True)
class Fix:
    """The change of layout that is advised."""

    change: Change
    saves: float  # the part of the finding's line transfers that it removes
    bytes_added: int

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]


NO_FIX = Fix("none", 0.0, 0)


@dataclass(frozen=True)
class Alignment:
    """Something in the source that is to start a cache line."""

    what: Literal["type", "variable", "blocks"]
    name: str
    declared: Declaration | None = None
    fields: tuple[str, ...] = ()  # all those of a type, by which to know it in the source
    members: tuple[str, ...] = ()  # those to align, if not the type as a whole
    storage: Storage = "global"
    allocation: tuple[Frame, ...] = ()  # the allocating line, then its callers


@dataclass(frozen=True)
class Edit:
    """A fix as a patch would make it. The JSON leaves it out."""

    language: str
    alignments: tuple[Alignment, ...] = ()
    files: tuple[str, ...] = ()  # those that use the data, where a type may be looked for
    obstacle: str | None = None  # why there are no alignments


class FieldPart(NamedTuple):
    variable: str
    path: str  # such as "[].hits"
    part: float

    @property
    def name(self) -> str:
        return self.variable + self.path


@dataclass(frozen=True)
class Identity:
    """What a finding is known by in other runs. The JSON has only the id that it spells."""

    module: str
    name: str
    # The names that it could have in another run, whose samples fall on its fields differently.
    aliases: frozenset[str] = frozenset()
    # For a heap block. Its variable and its type are known in some builds and not in others.
    allocator: str | None = None
    type: str | None = None
    pointers: frozenset[str] = frozenset()  # through which the code gets at it
    # Each field that is used on the contended lines, with its part of the cost, which may be 0.
    fields: tuple[FieldPart, ...] = ()

    @property
    def id(self) -> str:
        return f"{self.module}:{self.name}"

    @property
    def possible_ids(self) -> set[str]:
        return {f"{self.module}:{name}" for name in (self.name, *self.aliases)}


@dataclass(frozen=True)
class Finding:
    """An object whose cache lines threads contend for."""

    kind: Kind
    share: float
    count: int
    object: SharedObject
    cache_lines: list[int]
    cache_line_count: int
    accesses: list[Access]
    access_count: int
    neighbours: list[Access]  # the accesses to other objects on its lines
    line_map: LineMap
    advice: str
    speedup: Speedup | None = None
    fix: Fix = NO_FIX
    cost: Cost = "likely"
    cost_doubt: str | None = None  # why the cost is doubtful
    stacks: list[Stack] = field(default_factory=list)  # the largest first
    edit: Edit = field(default=Edit("c", obstacle="it has no fix"), repr=False)
    identity: Identity = field(default=Identity("", ""), repr=False)
    id: str = ""  # that of its identity, with a number if an earlier finding has that too
    accepted: bool = False  # a baseline lists it
    accepted_reason: str | None = None

    @property
    def false_share(self) -> float:
        """The part of `share` that is false sharing. The rest is true sharing."""
        return self.share * {"false": 1, "true": 0, "mixed": self.fix.saves}[self.kind]


@dataclass(frozen=True)
class Risk:
    """An object that threads would contend for at another address, or with wider cache lines."""

    object: SharedObject
    fields: list[str]  # that would meet on one line, in the order of their addresses
    when: str
    cause: RiskCause


@dataclass(frozen=True)
class Instruction:
    ip: int
    function: str
    file: str | None
    line: int | None
    module: str | None
    offset: int
    samples: int | None
    false: int
    true: int
    accesses: int | None = None
    cold: int | None = None
    capacity: int | None = None
    conflict: int | None = None
    hitm: int | None = None
    false_invalidations: int | None = None
    true_invalidations: int | None = None


@dataclass(frozen=True)
class MemoryTotals:
    """The totals of memory samples. Each is None if the source does not know it."""

    loads: int | None = None
    stores: int | None = None
    latency: float | None = None  # the mean for loads, in cycles
    hitm_local: int | None = None
    hitm_remote: int | None = None
    peer_local: int | None = None
    peer_remote: int | None = None


@dataclass(frozen=True, kw_only=True)
class MissTotals:
    """The totals of the cache model. Each is None if it was not counted."""

    accesses: int | None = None
    cold: int | None = None
    false: int | None = None
    true: int | None = None
    capacity: int | None = None
    conflict: int | None = None
    false_invalidations: int | None = None
    true_invalidations: int | None = None
    contention_rate: float | None = None  # sharing misses and invalidations for each access


@dataclass(frozen=True)
class Cache:
    """The cache that the model gave each thread."""

    size: int  # in bytes
    ways: int


@dataclass(frozen=True)
class Transfer:
    """How often one thread took a cache line from another. The threads are given by tid."""

    taken_by: int
    taken_from: int
    count: int


@dataclass(frozen=True)
class Band:
    """The cache lines of one class in one slot of time."""

    slot: int
    start: float  # in seconds
    end: float
    access_class: str
    lines: int
    accesses: int


@dataclass(frozen=True)
class BaselineResult:
    file: str
    verdict: Verdict  # that the run would have without the accepted findings
    unmatched: list[str]  # the ids of the entries that no finding has


@dataclass(frozen=True)
class Summary:
    source: str
    unit: str
    share_of: str
    total: int | None  # None if it was not measured
    not_measured: str | None  # why there is no total
    lost: int
    throttled: int
    coverage: float | None
    verdict: Verdict
    notes: list[str]
    doubts: list[Doubt]  # they rule out "clean", and their messages are the first of the notes
    caveats: list[str]  # those of the other notes that say how to read the counts
    command: list[str]
    status: int | None
    seconds: float
    threads: int
    single_threaded: bool  # the cache model saw no process with a second thread
    line_size: int
    cache: Cache | None  # None if none was modelled, or if it never fills
    filters: list[str]
    memory: MemoryTotals
    misses: MissTotals | None
    findings: list[Finding]
    risks: list[Risk]  # they have no part in the verdict
    instructions: list[Instruction]
    thread_matrix: list[Transfer]
    thread_names: dict[int, str] = field(default_factory=dict)  # by tid
    waiting: Waiting | None = None
    waiting_not_measured: str | None = None  # why that is None
    baseline: BaselineResult | None = None
    warning: str | None = None  # that a merged report adds up different programs

    @property
    def verdict_to_check(self) -> Verdict:
        return self.baseline.verdict if self.baseline else self.verdict


def verdict_of(findings: list[Finding], doubts: list[Doubt]) -> Verdict:
    if not findings:
        return "inconclusive" if doubts else "clean"
    if all(finding.kind == "true" for finding in findings):
        return "true_sharing"
    return "false_sharing"

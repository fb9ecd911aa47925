"""The JSON members of a .hwc file. docs/internals/recording-format.md describes them.

Each attribute here has the name that it has in the code, and `name=` gives its key in the file
where that differs. So a rename in the code changes the attribute and keeps the key. A new key needs
a default, which is what older files get. A tuple is stored as an array, so its order is fixed.
"""

from typing import Literal, TypeAlias

from msgspec import Struct, field

CATALOGUE_MEMBER = "catalogue.json"
COUNTS_MEMBER = "counts.json"

StoredThread: TypeAlias = tuple[int, int]  # pid, tid
StoredFrame: TypeAlias = tuple[str, str | None, int | None, bool]  # function, file, line, library
StoredMember: TypeAlias = tuple[str, int, int]  # name, offset, layout
StoredDeclaration: TypeAlias = tuple[str, str, int, bool]  # name, file, line, library
StoredDimension: TypeAlias = tuple[int, int]  # lower bound, length
# Its offset, size, text, file and line.
StoredDisassembled: TypeAlias = tuple[int, int, str, str | None, int | None]


class StoredDoubt(Struct):
    cause: str
    message: str


class StoredCapabilities(Struct):
    evidence: str
    latency: bool = False
    hitm: bool = False
    peer: bool = False
    undercounts_loads: bool = False
    fixed_rate: bool = False
    infers_pauses: bool = False
    needs_preload: bool = False
    reports_by_calls: bool = False
    emulates: bool = False


class StoredRun(Struct, kw_only=True):
    source: str
    machine: str
    command: list[str]
    status: int | None
    seconds: float
    user_seconds: float | None
    typical_gap_ns: int | None = field(name="period")
    cpus: int
    nodes: list[int | None]
    line_size: int
    lost: int
    throttled: int
    notes: list[str]
    cache: tuple[int, ...] | None = None
    slots: list[int] = []
    regions: list[str] = []
    rank: int | None = None
    host: str | None = None
    doubts: list[StoredDoubt] = []
    stolen_part: float | None = None
    watched_part: float = 1.0
    capabilities: StoredCapabilities | None = None
    knows: list[str] = []  # what older files and readers have in place of capabilities


class StoredInstruction(Struct, kw_only=True):
    ip: int
    module: str | None
    offset: int
    function_id: int = field(name="routine")
    frames: list[StoredFrame]
    openmp: bool
    spin: Literal["loop", "pause"] | None = None
    callee: str | None = None


class StoredAccessPath(Struct):
    name: str
    layout: int
    kind: Literal["object", "pointer", "elements"] = "object"
    first_index: int | None = 0
    offset: int | None = None
    address: int | None = None


class StoredObject(Struct):
    storage: Literal["global", "heap", "stack", "mapping", "unknown"]
    name: str | None
    is_unnamed_area: bool = field(name="is_region")
    site: StoredFrame | None = None
    access_path: StoredAccessPath | None = field(name="route", default=None)
    declared: StoredDeclaration | None = None
    alignment: int | None = None
    why_no_site: str | None = None


class StoredLayout(Struct):
    name: str
    size: int
    members: list[StoredMember] = []
    element: int | None = None
    dimensions: list[StoredDimension] = []
    language: str = "c"
    strides: list[int] = []
    declared: StoredDeclaration | None = None
    keyword: str | None = None
    is_bit_field: bool = False
    alignment: int | None = None


class StoredSourceFile(Struct):
    lines: dict[int, str]
    newer_than_binary: bool


class StoredConfirmRun(Struct, kw_only=True):
    pinned: bool
    status: int | None
    timed_out: bool
    seconds: float
    samples: int
    samples_by_function: dict[int, list[int]] = field(name="routines")
    escaped: dict[int, int]
    cpu_seconds: float | None = None
    period_ns: int | None = None


class StoredCatalogue(Struct):
    run: StoredRun
    threads: list[StoredThread]
    code: list[StoredInstruction]
    call_chains: list[tuple[int, ...]]
    objects: list[StoredObject]
    layouts: list[StoredLayout]
    sources: dict[str, StoredSourceFile]
    paths: list[StoredAccessPath] = field(name="routes", default_factory=list)
    confirm_runs: list[StoredConfirmRun] = field(name="trials", default_factory=list)
    disassembly: dict[int, list[StoredDisassembled]] = {}
    outermost_code: list[int] = []
    thread_names: dict[int, str] = {}
    futex_names: dict[int, str] = {}


class StoredCache(Struct):
    size: int
    ways: int


class StoredEventCount(Struct):
    name: str
    value: int | None
    raw: int | None
    coverage: float | None
    missing: str | None
    quality: str
    caveat: str | None
    formula: str | None
    modelled: bool = False
    caches: list[StoredCache] = []


class StoredRow(Struct):
    region: str | None
    pid: int | None
    tid: int | None
    thread: str | None
    calls: int | None
    seconds: float | None
    values: dict[str, int | None]
    raw: dict[str, int | None]
    coverage: dict[str, float | None]


class StoredScope(Struct):
    extent: str
    modes: dict[str, str]


class StoredPlaceRow(Struct):
    function: str
    file: str | None
    line: int | None
    module: str | None
    values: dict[str, int]


class StoredPlaces(Struct):
    key: Literal["function", "line"]
    rows: list[StoredPlaceRow]


class StoredCounts(Struct):
    seconds: float
    events: list[StoredEventCount]
    threads: list[StoredRow]
    notes: list[str]
    regions: list[StoredRow] = []
    region_threads: list[StoredRow] = []
    command: list[str] | None = None
    status: int | None = None
    rank: int | None = None
    host: str | None = None
    scope: StoredScope | None = None
    by: StoredPlaces | None = None

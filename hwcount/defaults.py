"""Defaults that the library and the command line share. Importing this loads nothing else."""

TOLERANCE = 0.02
MIN_SHARE = 0.01
FEW_THREADS = 4
DOMINANT_SHARE = 0.9
CODE_KEYS = ("function", "line", "instruction", "thread")
KEYS = (*CODE_KEYS, "caller", "object", "field", "address", "cache_line", "page", "node")
# The keys of `sources.choose.SOURCE_TABLE`, which the command line must list without loading it.
SOURCES = (
    "auto",
    "hardware",
    "pebs",
    "ibs",
    "spe",
    "timer",
    "signal",
    "exact",
    "compiled",
    "translated",
    "emulated",
)
COUNT_SOURCES = ("hardware", "model", "auto")
COUNT_PLACES = ("function", "line")

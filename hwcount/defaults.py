"""Defaults that the library and the command line share. Importing this loads nothing else."""

MIN_SHARE = 0.01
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
    "emulated",
)

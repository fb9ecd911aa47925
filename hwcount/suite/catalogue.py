"""The kernels, and what each is expected to show against its control.

The control is a twin that does the same work without the bottleneck.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from hwcount.errors import UsageError

# How a kernel's counts should differ from its control's. With "rise" there are more events for each
# operation, with "spread" the threads differ more, and with "quiet" there is no rise.
Sign: TypeAlias = Literal["rise", "spread", "quiet"]
Need: TypeAlias = Literal["nothing", "threads", "cores", "nodes"]

_TIME = ("TOT_CYC", "TASK_CLOCK")
_TRANSFERS = ("CL_XFER", "HITM", "RFO", "CA_INV", "L1_DCM")
# An atomic update takes its line as a store does, so events for loads need not see it.
_OWNERSHIP = ("CL_XFER", "RFO", "L1_DCM")


@dataclass(frozen=True)
class Kernel:
    name: str
    expectation: str
    presets: tuple[str, ...]
    sharing: str  # the verdict that it deserves; every control deserves "clean"
    needs: Need = "cores"
    sign: Sign = "rise"
    in_runtime: bool = False  # its sharing is inside the OpenMP library


KERNELS = (
    Kernel(
        "false_sharing",
        "Packed counters move a line between cores; padded ones do not",
        _OWNERSHIP + _TIME,
        "false_sharing",
    ),
    Kernel(
        "true_sharing",
        "One counter moves a line between cores; one for each thread does not",
        _OWNERSHIP + _TIME,
        "true_sharing",
    ),
    Kernel(
        "producer_consumer",
        "A message to a neighbour moves a line; one to oneself does not",
        _TRANSFERS + _TIME,
        "true_sharing",
    ),
    Kernel(
        "migratory",
        "A record that threads update in turn moves; one with a single owner does not",
        _TRANSFERS + _TIME,
        "true_sharing",
    ),
    Kernel(
        "read_sharing",
        "Reading one table moves no more lines than reading private copies",
        _TRANSFERS,
        "clean",
        sign="quiet",
    ),
    Kernel(
        "lock",
        "One lock costs transfers and time that a lock for each thread does not",
        _OWNERSHIP + _TIME,
        "true_sharing",
    ),
    Kernel(
        "critical",
        "A critical section for each term costs more than one for a subtotal",
        _OWNERSHIP + _TIME,
        "true_sharing",
    ),
    Kernel(
        "atomic",
        "An atomic sum costs transfers and time that a reduction does not",
        _OWNERSHIP + _TIME,
        "true_sharing",
    ),
    Kernel(
        "barrier",
        "A barrier after each step costs transfers, instructions and time",
        ("CL_XFER", "L1_DCM", "TOT_INS", *_TIME),
        "true_sharing",
        in_runtime=True,
    ),
    Kernel(
        "imbalance",
        "A triangular loop loads the threads unevenly in blocks, and evenly row by row",
        ("TOT_INS", *_TIME),
        "clean",
        needs="threads",
        sign="spread",
    ),
    Kernel(
        "chunk_size",
        "Chunks of one element share lines falsely; chunks of whole lines do not",
        _OWNERSHIP + _TIME,
        "false_sharing",
    ),
    Kernel(
        "first_touch",
        "Memory that one thread touched first is slower for threads on other nodes",
        ("RES_STL", *_TIME),
        "clean",
        needs="nodes",
    ),
    Kernel(
        "cache_capacity",
        "Data larger than L2 misses both caches; data that fits L1 does not",
        ("L1_DCM", "L2_DCM", "RES_STL", *_TIME),
        "clean",
        needs="nothing",
    ),
    Kernel(
        "cache_conflict",
        "Lines in one set miss L1; as many lines in different sets do not",
        ("L1_DCM", *_TIME),
        "clean",
        needs="nothing",
    ),
)


def kernels_named(names: Sequence[str]) -> list[Kernel]:
    """Returns the named kernels, or all of them if there are no names."""
    known = {kernel.name: kernel for kernel in KERNELS}
    wanted = dict.fromkeys(name.lower().replace("-", "_") for name in names)
    if unknown := [name for name in wanted if name not in known]:
        raise UsageError(f"there is no kernel {unknown[0]!r}; try {', '.join(known)}")
    return [known[name] for name in wanted or known]

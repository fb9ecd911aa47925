"""What the counting model counts, and how it is set up. See csrc/counts/kinds.h."""

from enum import IntFlag
from typing import Any, NamedTuple

from hwcount.kernel._native import ffi, lib

LINE_BYTES: int = lib.MODEL_LINE_BYTES
MIX_KINDS: int = lib.MIX_KINDS
TLB_ENTRIES: int = lib.TLB_SETS * lib.TLB_WAYS
# The kinds' names, such as "l1_load_misses", in the order of a record's counts.
KINDS = [
    ffi.typeof("enum count_kind").elements[number].removeprefix("COUNT_").lower()
    for number in range(lib.COUNT_KINDS)
]


class Mix(NamedTuple):
    """What one run of an instruction adds to each of the first kinds."""

    instructions: int = 1
    loads: int = 0
    stores: int = 0
    branches: int = 0
    conditional_branches: int = 0
    fp_instructions: int = 0
    sp_operations: int = 0
    dp_operations: int = 0
    other_fp_operations: int = 0
    sp_vector_instructions: int = 0
    dp_vector_instructions: int = 0
    vector_instructions: int = 0


class Part(IntFlag):
    """The parts of the model, besides the instruction mix."""

    NONE = 0
    BRANCHES = lib.MODELS_BRANCHES
    L1 = lib.MODELS_L1
    TLB = lib.MODELS_TLB
    L2 = lib.MODELS_L2


def parts_for(kind: int) -> Part:
    """Returns the parts that must run for a kind to be counted."""
    if kind >= lib.COUNT_L2_LOAD_MISSES:
        return Part.L1 | Part.L2
    if kind == lib.COUNT_TLB_MISSES:
        return Part.L1 | Part.TLB
    if kind == lib.COUNT_BRANCHES_NOT_TAKEN:
        return Part.BRANCHES
    return Part.NONE if kind < MIX_KINDS else Part.L1


class CacheLevel(NamedTuple):
    size: int  # in bytes
    ways: int


class ModelSettings(NamedTuple):
    parts: Part
    l1: CacheLevel
    l2: CacheLevel

    def members(self) -> dict[str, Any]:
        """Returns those of a struct model_settings."""
        l1, l2 = ((size // ways // LINE_BYTES, ways) for size, ways in (self.l1, self.l2))
        return {"parts": self.parts, "l1": l1, "l2": l2}

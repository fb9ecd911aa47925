"""The unwinder of the C core. See csrc/native/unwinder.h."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hwcount.kernel._native import ffi, lib
from hwcount.kernel.calls import checked
from hwcount.kernel.dtypes import struct_dtype

MAX_CALLERS: int = lib.HWC_MAX_CALLERS
FIRST_FRAME = struct_dtype("struct hwc_first_frame")
_NODE = struct_dtype("struct hwc_chain_node")


class FrameKind(IntEnum):
    NO_CALLER = lib.HWC_NO_CALLER
    FROM_SP = lib.HWC_FROM_SP
    FROM_FP = lib.HWC_FROM_FP
    SAVED_BY_FP = lib.HWC_SAVED_BY_FP
    FRAME_RECORD = lib.HWC_FRAME_RECORD


class FrameRule(NamedTuple):
    kind: FrameKind
    cfa_offset: int = 0
    return_offset: int = 0
    fp_offset: int = 0
    fp_above_sp: int = -1


class CodeRule(NamedTuple):
    """What lay at an address from one time until another."""

    place: int  # -1 if it was no code
    since: int
    until: int
    frame: FrameRule


class NativeUnwinder:
    """`find_rule` takes a space, an address and a time."""

    def __init__(self, find_rule: Callable[[int, int, int], CodeRule]) -> None:
        handle = lib.hwc_unwinder_create()
        if not handle:
            raise MemoryError
        self._handle = ffi.gc(handle, lib.hwc_unwinder_destroy)
        self._find_rule = find_rule

    def _add_rule(self, space: int, ip: int, time: int) -> None:
        place, since, until, frame = self._find_rule(space, ip, time)
        fields = {"space": space, "ip": ip, "place": place, "since": since, "until": until}
        rule = ffi.new("struct hwc_code_rule *", fields | frame._asdict())
        checked(lib.hwc_unwinder_add_rule(self._handle, rule))

    def unwind(
        self, buffer: memoryview, samples: NDArray[np.void], frames: NDArray[np.void]
    ) -> NDArray[np.int32]:
        """Returns the node of each sample's chain of callers."""
        nodes = np.zeros(len(samples), np.int32)
        fields = {
            "buffer": ffi.from_buffer(buffer),
            "size": buffer.nbytes,
            "count": len(samples),
            "samples": ffi.from_buffer("struct hwc_sample[]", samples),
            "frames": ffi.from_buffer("struct hwc_first_frame[]", frames),
            "nodes": ffi.from_buffer("int32_t[]", nodes),
        }
        work = ffi.new("struct hwc_unwinding *", fields)
        while True:
            checked(lib.hwc_unwind(self._handle, work))
            if work.done == len(samples):
                return nodes
            self._add_rule(work.wanted.space, work.wanted.ip, work.wanted.since)

    def chains(self, nodes: NDArray[np.int32]) -> list[tuple[int, ...]]:
        """Returns the places of each node's chain, innermost first."""
        count = ffi.new("size_t *")
        start = lib.hwc_unwinder_nodes(self._handle, count)
        tree = np.frombuffer(ffi.buffer(start, count[0] * _NODE.itemsize), _NODE)
        outermost_first = []
        depths = np.zeros(len(nodes), np.int32)
        while nodes.any():
            outermost_first.append(tree["place"][nodes])
            depths += nodes > 0
            nodes = np.maximum(tree["inner"][nodes], 0)
        places = np.array(outermost_first, np.int32).reshape(len(outermost_first), len(nodes)).T
        pairs = zip(places, depths.tolist(), strict=True)
        return [tuple(row[:depth][::-1].tolist()) for row, depth in pairs]

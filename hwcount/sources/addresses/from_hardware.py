"""Accesses for samples that carry their own data address."""

import numpy as np

from hwcount._util.columns import Column
from hwcount.data.access_ops import READ, WRITE
from hwcount.data.data_source import DataSources
from hwcount.data.tables import Accesses
from hwcount.decoding.instruction import Architecture
from hwcount.decoding.recipes import access_at
from hwcount.process_map.modules import Modules
from hwcount.sources.addresses.code_window import Listings
from hwcount.sources.addresses.from_registers import Recovered

_TAG = np.uint64(0xFF << 56)
_KERNEL_HALF = np.uint64(1 << 55)
EXACT_IP = 1 << 14  # in a sample's misc


class PreciseRecovery:
    """The instruction adds what the hardware leaves out: the width, and that a load is half of an
    update. Without the code, the width is 0: unknown."""

    def __init__(self, architecture: Architecture | None, modules: Modules) -> None:
        self._architecture, self._modules = architecture, modules
        self._listings = Listings(architecture, modules) if architecture else None
        self._known: dict[int, tuple[int, int]] = {}

    def _size_and_op(self, number: int) -> tuple[int, int]:
        if number not in self._known:
            self._known[number] = (0, 0)
            place = self._modules.places[number]
            if self._architecture and self._listings and (found := self._listings.path(place)):
                self._known[number] = access_at(self._architecture, found.path) or (0, 0)
        return self._known[number]

    def recover(self, samples: Column, spaces: Column) -> tuple[Recovered, Accesses]:
        places = self._modules.locate(spaces, samples["ip"], samples["time"].astype(np.int64))
        rows = np.flatnonzero(samples["address"]).astype(np.int32)
        decoded = np.zeros((len(self._modules.places), 2), np.uint16)
        for number in np.flatnonzero(np.bincount(places[rows])).tolist():
            decoded[number] = self._size_and_op(number)
        sources, addresses = DataSources(samples["data_source"][rows]), samples["address"][rows]
        # At a low precision the CPU names a later instruction, which says nothing of this access.
        late = (sources.loads | sources.stores) & (samples["misc"][rows] & EXACT_IP == 0)
        sizes, ops = decoded[places[rows]].T * ~late
        ops = (ops | sources.loads * READ | sources.stores * WRITE).astype(np.uint8)
        addresses = np.where(addresses & _KERNEL_HALF, addresses, addresses & ~_TAG)
        accesses = Accesses(
            rows, places[rows], addresses, sizes, np.maximum(ops, READ), np.ones(len(rows), bool)
        )
        nothing = np.zeros(len(samples), np.int32)
        return Recovered(
            places, nothing, samples["address"] != 0, nothing.astype(np.uint64)
        ), accesses

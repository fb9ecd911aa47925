"""Accesses for samples that carry their own data address."""

import numpy as np

from hwcount._util.columns import Column
from hwcount.data.access_ops import READ, WRITE
from hwcount.data.data_source import DataSources
from hwcount.data.tables import Accesses
from hwcount.decoding.address_plans import access_at
from hwcount.decoding.instruction import Architecture
from hwcount.process_map.modules import CodeAddress, Modules
from hwcount.sources.addresses.code_window import CodeWindows
from hwcount.sources.addresses.from_registers import WITHOUT_TAG, Recovered

_KERNEL_HALF = np.uint64(1 << 55)
EXACT_IP = 1 << 14  # in a sample's misc


def _without_tags(addresses: Column) -> Column:
    """The top byte of a kernel address is no tag, so it stays."""
    return np.where(addresses & _KERNEL_HALF, addresses, addresses & WITHOUT_TAG)


class PreciseRecovery:
    """Adds from the instruction what the hardware leaves out of a sample.

    That is the width of the access, and whether a load is half of an update. Without the code, the
    width is 0, which means unknown.
    """

    def __init__(self, architecture: Architecture | None, modules: Modules) -> None:
        self._architecture = architecture
        self._modules = modules
        self._windows = CodeWindows(architecture, modules) if architecture else None
        self._decoded: dict[int, tuple[int, int]] = {}  # the size and op, by place

    def _decode(self, place: CodeAddress) -> tuple[int, int] | None:
        if not self._architecture or not self._windows:
            return None
        window = self._windows.around(place)
        return access_at(self._architecture, window.path) if window else None

    def _sizes_and_ops(self, places: Column) -> tuple[Column, Column]:
        """Returns what the instruction at each place does, or zeros where that is unknown."""
        by_place = np.zeros((len(self._modules.places), 2), np.uint16)
        for number in np.flatnonzero(np.bincount(places)).tolist():
            if number not in self._decoded:
                self._decoded[number] = self._decode(self._modules.places[number]) or (0, 0)
            by_place[number] = self._decoded[number]
        return by_place[places, 0], by_place[places, 1]

    def recover(self, samples: Column, spaces: Column) -> tuple[Recovered, Accesses]:
        places = self._modules.locate(spaces, samples["ip"], samples["time"].astype(np.int64))
        has_address = samples["address"] != 0
        rows = np.flatnonzero(has_address).astype(np.int32)
        sizes, ops = self._sizes_and_ops(places[rows])

        sources = DataSources(samples["data_source"][rows])
        # At a low precision the CPU names a later instruction, which says nothing of this access.
        skidded = (sources.loads | sources.stores) & ((samples["misc"][rows] & EXACT_IP) == 0)
        sizes[skidded] = 0
        ops[skidded] = 0
        ops[sources.loads] |= READ
        ops[sources.stores] |= WRITE
        ops[ops == 0] = READ

        accesses = Accesses(
            sample=rows,
            code=places[rows],
            address=_without_tags(samples["address"][rows]),
            size=sizes,
            op=ops.astype(np.uint8),
            charged=np.ones(len(rows), bool),
        )
        recovered = Recovered(
            code=places,
            understood=has_address,
            stack_pointer=np.zeros(len(samples), np.uint64),
        )
        return recovered, accesses

"""A recording needs nothing else to be analysed: no binary, no source and no live process."""

from dataclasses import dataclass

from hwcount.columns import Column
from hwcount.sources.tables import Accesses, Details, Exact, Run, Samples, Stints, Thread
from hwcount.symbols.layouts import Layout, field_at
from hwcount.symbols.names import Blocks, Code, DataObject, Frame, SourceFile


@dataclass(frozen=True)
class Catalogue:
    """What the numbers in the tables stand for."""

    run: Run
    threads: list[Thread]
    code: list[Code]
    call_chains: list[tuple[int, ...]]
    objects: list[DataObject]
    layouts: list[Layout]
    sources: dict[str, SourceFile]

    def frames(self, chain: int) -> list[Frame]:
        return [frame for code in self.call_chains[chain] for frame in self.code[code].frames]


@dataclass(frozen=True)
class Recording:
    catalogue: Catalogue
    samples: Samples  # by time
    accesses: Accesses  # by sample
    access_blocks: Column
    blocks: Blocks
    stints: Stints
    details: Details | None = None  # as the samples
    exact: Exact | None = None

    def field(self, block: int, address: int, size: int) -> str | None:
        found = self.catalogue.objects[self.blocks.object[block]]
        offset = (address - int(self.blocks.address[block])) % (1 << 64)
        if found.layout is not None:
            return f"{found.name}{field_at(self.catalogue.layouts, found.layout, offset, size)}"
        if found.storage == "global":
            whole = offset == 0 and size >= self.blocks.size[block]
            return found.name if whole else f"{found.name}+{offset:#x}"
        return None if found.is_region else f"+{offset:#x}"

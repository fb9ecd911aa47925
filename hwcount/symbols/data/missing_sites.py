"""Why some memory has no allocation site. Each answer is a note, for a finding in that memory."""

from functools import cached_property
from pathlib import PurePath

from hwcount._util.columns import Column
from hwcount.data.objects import Storage
from hwcount.process_map.address_spaces import Mapping
from hwcount.process_map.capture import Capture

# So begins each note that the source gave on whole processes.
_NOTE_ON_THE_RUN = "Heap blocks have no "
_GO_ALLOCATOR = "Go's allocator"
_HEAP_LIBRARY = "/libhwcount_heap"
# A function that shows each allocator, in a program that has it linked in.
_ALLOCATORS = {
    "mallocx": "jemalloc",
    "je_mallocx": "jemalloc",
    "_rjem_mallocx": "jemalloc",
    "tc_malloc": "tcmalloc",
    "mi_malloc": "mimalloc",
    "mi_malloc_aligned": "mimalloc",
    "runtime.mallocgc": _GO_ALLOCATOR,
    "malloc": "a malloc of its own",
}

WITHOUT_USERS_CALL = (
    "Some heap blocks are named after a library's function, because their calls could not be "
    "followed to the program's own code. hwcount keeps 2 KB of the stack, and less in a recursive "
    "function or in a program that allocates along thousands of paths."
)
_NOT_PRELOADED = (
    "Heap blocks have no allocation site, because the process did not start with hwcount's "
    "libraries."
)
_SKIPPED = (
    "Some heap blocks have no allocation site. To keep the program fast, hwcount stopped recording "
    "the calls that made many thousands of short-lived blocks in quick succession. "
    "`--source exact` records them all."
)
_NOT_IN_A_BLOCK = (
    "Some heap memory has no allocation site, because it was in no block from malloc or new. It "
    "may hold the allocator's own records, or come from a call that bypasses those two."
)
_NOT_SEEN_ALIVE = (
    "Some heap blocks have no allocation site, because hwcount did not see them alive. It looks 50 "
    "times a second, at the blocks from malloc and new. `--source exact` sees short-lived ones too."
)
_NOT_FROM_MALLOC = (
    "Some memory has no allocation site, because hwcount saw no heap blocks from malloc or new in "
    "it. It cannot see into memory from mmap, or from an allocator of the program's own, such as a "
    "runtime's heap or a #[global_allocator] in Rust."
)


class MissingSites:
    """It explains the unnamed areas of one process."""

    def __init__(self, capture: Capture, space: int, heap_rows: Column | None) -> None:
        self._capture = capture
        self._space = space
        self._mappings = capture.spaces[space].mappings
        self._seen = capture.heap_observations.take(slice(0) if heap_rows is None else heap_rows)

    @cached_property
    def _linked_allocator(self) -> str | None:
        """The loader prefers a program's own functions to those of any preloaded library."""
        for mapping in self._mappings:
            program = PurePath(mapping.path).name
            if not mapping.executable or mapping.shared or ".so" in program:
                continue
            image = self._capture.modules.image(self._space, mapping)
            for function, allocator in _ALLOCATORS.items():
                if image and image.functions.defines(function):
                    return (
                        f"Heap blocks have no allocation site in {program}, because it has "
                        f"{allocator} linked in. hwcount sees only the calls to a malloc that is "
                        "in a shared library."
                    )
        return None

    @cached_property
    def _has_heap_library(self) -> bool:
        """An exact source lists only the mappings that the program used."""
        is_exact = self._capture.model is not None
        return is_exact or any(_HEAP_LIBRARY in mapping.path for mapping in self._mappings)

    def cause(self, mapping: Mapping, storage: Storage) -> str | None:
        """Returns None if the mapping is no place for heap blocks, or the run has such a note."""
        if mapping.has_file or storage not in ("heap", "mapping"):
            return None
        seen = self._seen
        is_explained = any(note.startswith(_NOTE_ON_THE_RUN) for note in self._capture.run.notes)
        if not len(seen) and is_explained:
            # Linking dynamically would not help such a program, so that is the truer cause.
            return (
                self._linked_allocator if _GO_ALLOCATOR in (self._linked_allocator or "") else None
            )
        if not len(seen) and not self._has_heap_library:
            return _NOT_PRELOADED
        sizes = seen.size[(seen.address >= mapping.start) & (seen.address < mapping.end)]
        if not sizes.any() and self._linked_allocator:
            return self._linked_allocator
        if not sizes.all():
            return _SKIPPED
        if storage == "mapping" and not len(sizes):
            return _NOT_FROM_MALLOC
        return _NOT_SEEN_ALIVE if self._capture.model is None else _NOT_IN_A_BLOCK

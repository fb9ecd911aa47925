"""Work with a known count for tests of counting: touching a fresh page is one fault."""

import mmap
import threading

import pytest

from hwcount._util.interpreter import FREE_THREADED

PAGES = 2000


def about(pages):
    """Allows for the interpreter's own faults. Without the GIL, each thread also has a heap."""
    spread = 200 if FREE_THREADED else 75
    return pytest.approx(pages + spread, abs=spread)


def touch(pages=PAGES):
    with mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for offset in range(0, len(memory), mmap.PAGESIZE):
            memory[offset] = 1


def in_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()

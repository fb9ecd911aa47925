"""The heap library reads the stack of each caller of malloc, and must never read beyond it."""

import os

import pytest
from support import PROGRAMS, run

from hwcount.kernel.libraries import FOLDER


@pytest.mark.parametrize("case", ["coroutine", "smaller_thread", "signal_stack"])
def test_memory_behind_a_stack_may_go(compiled, case):
    environment = os.environ | {"LD_PRELOAD": str(FOLDER / "libhwcount_heap.abi3.so")}
    result = run(compiled(PROGRAMS / "stack_ends.c", "-O2"), case, env=environment)
    assert (result.stdout, result.stderr) == ("errno changed 0 times\n", "")

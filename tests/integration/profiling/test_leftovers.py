"""What hwcount leaves behind: nothing on the user's arrays, and nothing to print at exit."""

import array
import sys
import weakref

import numpy as np
import psutil
import pytest
from source_support import without_system_debug_files  # noqa: F401
from support import run, slow_unless

import hwcount
from hwcount.kernel.shared.arena import Arena

# Modules that are still referred to at exit, as with Numba, lose their globals one by one.
LATE = "import os, sys\nos.kept = list(sys.modules.values())"
SHARING = """
import hwcount, numpy as np
first, second = np.zeros(9), np.zeros(9)
with hwcount.sharing() as profile:
    profile.name("scratch", bytearray(64))
    profile.name("second", second)
unused = hwcount.sharing()
unused.name("first", first)
"""
COUNTING = """
import hwcount
with hwcount.sample("task-clock", callback=lambda overflow: None) as sampling:
    sum(range(100_000))
with hwcount.count("task-clock") as counts, hwcount.count("task-clock", scope="thread") as own:
    pass
regions, events = hwcount.Regions("task-clock"), hwcount.EventSet("task-clock")
with regions("solve"):
    events.start()
"""


@pytest.mark.perf_events
@pytest.mark.parametrize("ending", [slow_unless(False, ""), LATE], ids=["plain", "late"])
@pytest.mark.parametrize("uses", [SHARING, COUNTING], ids=["sharing", "counting"])
def test_exit_is_silent(uses, ending):
    assert run(sys.executable, "-X", "dev", "-c", uses + ending).stderr == ""


@pytest.mark.perf_events
def test_exit_inside_blocks_is_silent():
    code = """
import hwcount
def suspended(block):
    with block:
        yield
blocks = hwcount.sharing(), hwcount.sample("task-clock"), hwcount.count("task-clock")
generators = [suspended(block) for block in blocks]
for generator in generators:
    next(generator)
unended = hwcount.sharing().__enter__()
"""
    assert run(sys.executable, "-X", "dev", "-c", code).stderr == ""


def test_finished_profile_lets_go_of_buffers():
    found, named, plain = np.zeros(9), np.zeros(9), array.array("d", [0])
    with hwcount.sharing() as profile:
        profile.name("named", named)
        profile.name("plain", plain)
    for owner in (found, named, plain):
        assert not any(reference.__callback__ for reference in weakref.getweakrefs(owner))
    del owner
    gone, plain = weakref.ref(plain), None
    assert gone() is None
    assert profile.verdict


def test_a_closed_arena_holds_no_descriptor():
    before = psutil.Process().num_fds()
    arena = Arena(64)
    assert psutil.Process().num_fds() > before
    arena.close()
    assert psutil.Process().num_fds() == before

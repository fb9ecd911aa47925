"""Timers, memory figures and the description of the machine."""

import os
import time

import hwcount


def test_timers_and_memory():
    before, memory = hwcount.timers(), hwcount.memory()
    block = b"x" * (200 << 20)
    time.sleep(0.001)
    after = hwcount.timers()
    assert all(getattr(after, name) > value for name, value in vars(before).items())
    assert hwcount.memory().peak >= hwcount.memory().resident >= memory.resident + 0.9 * len(block)


def test_machine_description(fake_machine, monkeypatch):
    fake_machine("alder-lake")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1, 2, 3})
    found = hwcount.machine()
    assert (found.cpus, found.cores, found.sockets, found.nodes) == (4, 2, 1, None)
    assert [(c.level, c.kind, c.size, c.ways, c.shared_by, c.count) for c in found.caches] == [
        (1, "data", 48 << 10, 12, 2, 2)
    ]

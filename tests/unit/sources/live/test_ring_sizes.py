"""How large the rings are when several ranks share a machine."""

import resource

import pytest

from hwcount.kernel.host import topology
from hwcount.kernel.perf import rings
from hwcount.sources.live.timer import timer_attr


@pytest.mark.parametrize(
    ("variable", "value", "limit", "cpus", "kib"),
    [
        ("OMPI_COMM_WORLD_LOCAL_SIZE", "1", 64 << 10, 64, 512),
        ("OMPI_COMM_WORLD_LOCAL_SIZE", "8", 64 << 10, 64, 32),
        ("SLURM_STEP_TASKS_PER_NODE", "8(x2),3", 64 << 10, 8, 512),
        ("SLURM_STEP_TASKS_PER_NODE", "3,8(x2)", 8 << 20, 64, 64),
        ("MPI_LOCALNRANKS", "8", resource.RLIM_INFINITY, 64, 512),
    ],
)
def test_ranks_share_the_locked_memory(
    fake_machine, monkeypatch, variable, value, limit, cpus, kib
):
    fake_machine("no-pmu")
    (topology.cpu_folder() / "online").write_text("0-63")
    (topology.ROOT / "proc/sys/kernel/perf_event_mlock_kb").write_text("516")
    monkeypatch.setenv(variable, value)
    monkeypatch.setattr(resource, "getrlimit", lambda which: (limit, limit))
    assert rings.first_ring_bytes(cpus) == max(kib << 10, rings.MIN_RING_BYTES)


@pytest.mark.parametrize(
    ("limit", "cpus", "kib"),
    [
        (8 << 20, 2, 2048),
        (64 << 10, 2, 512),
        (resource.RLIM_INFINITY, 2, 4096),
        (1 << 40, 64, 1024),
    ],
)
def test_rings_for_stacks_grow_within_the_limit(monkeypatch, limit, cpus, kib):
    monkeypatch.setattr(resource, "getrlimit", lambda which: (limit, limit))
    assert rings.ring_bytes_for_stacks(cpus) == kib << 10


@pytest.mark.parametrize(
    ("frequency", "ring_kib", "stack_bytes"),
    [(1000, 2048, 16384), (1000, 512, 5240), (20_000, 512, 512), (10, 64, 1024)],
)
def test_a_stack_is_cut_to_what_its_ring_can_hold(frequency, ring_kib, stack_bytes):
    assert rings.stack_bytes_for(timer_attr(frequency), ring_kib << 10) == stack_bytes

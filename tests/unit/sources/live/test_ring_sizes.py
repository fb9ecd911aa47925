"""How large the rings are when several ranks share a machine."""

import resource

import pytest

from hwcount.kernel.host import topology
from hwcount.kernel.perf import rings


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

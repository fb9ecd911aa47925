"""The time that a hypervisor takes, from a made-up /proc/stat."""

import os

from hwcount.kernel.host import topology
from hwcount.kernel.host.steal_time import StealMeter


def test_only_the_allowed_cpus_count(tmp_path, monkeypatch):
    def write(user, steal):
        own = f"{user} 0 0 999 0 0 0 {steal} 0 0"
        other = f"0 0 0 0 0 0 0 {9 * steal} 0 0"
        (tmp_path / "proc/stat").write_text(f"cpu  {other}\ncpu1 {own}\ncpu12 {other}\nctxt 5\n")

    monkeypatch.setattr(topology, "ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {1})
    assert StealMeter().stolen_part() is None
    (tmp_path / "proc").mkdir()
    write(user=100, steal=100)
    meter = StealMeter()
    write(user=106, steal=102)
    assert meter.stolen_part() == 0.25

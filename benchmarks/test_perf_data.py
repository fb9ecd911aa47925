"""A million-sample perf.data, beside perf c2c."""

import json
import shutil

import numpy as np
import perf_files as made
from measuring import measure
from support import HWCOUNT


def test_million_samples(figure, tmp_path):
    """Eight threads. A fifth of the samples are on one line, and the rest spread over 64 MB."""
    samples, random = made.contention(10**6, 0x7000_0000, 8, threads=8), np.random.default_rng(2)
    spread = random.random(len(samples)) > 0.2
    count = int(spread.sum())
    own_part = 0x7100_0000 + (samples["cpu"][spread] << 23)
    samples["address"][spread] = own_part + 8 * random.integers(1 << 20, size=count, dtype="u8")
    samples["ip"][spread] += 4 * random.integers(1, 2000, count, dtype="u8")
    samples["source"][spread] = random.choice((made.L1_LOAD, made.STORE), count)
    samples["latency"][~spread] = 1000  # so that the line costs enough for a finding
    maps = made.mapping(0x400000, 1 << 20, 0, "/bin/sh") + made.mapping(
        0x7000_0000, 1 << 28, 0, "//anon", 3
    )
    (path := tmp_path / "perf.data").write_bytes(made.file_form(maps + samples.tobytes(), cpus=8))

    ours = measure(*HWCOUNT, "report", path, "--json", "-")
    assert json.loads(ours.text)["verdict"] == "false_sharing"
    figure("perf.data: a million samples, hwcount report", ours.ended - ours.started, "s", 5)
    figure("perf.data: its peak memory", ours.megabytes, "MB")
    if perf := shutil.which("perf"):
        theirs = measure(perf, "c2c", "report", "--stdio", "-i", path)
        assert b"1000000" in theirs.text
        figure("perf.data: a million samples, perf c2c report", theirs.ended - theirs.started, "s")
        figure("perf.data: its peak memory", theirs.megabytes, "MB")

"""Arm SPE's packets, against perf's decoding of the same bytes."""

import re
import struct

import numpy as np
import perf_files as made
import pytest
from support import shared_data

import hwcount
from hwcount.data.data_source import DataSources
from hwcount.kernel.perf.records import decode_spe

EVENT_BITS = {"RETIRED": 1, "L1D-ACCESS": 2, "L1D-REFILL": 3, "TLB-ACCESS": 4, "NOT-TAKEN": 6}
LOW_BYTES = (1 << 56) - 1


def perfs_records(name):
    text = shared_data(f"perf-data/expected/{name}.packets.txt").read_text()
    for packets in re.findall(r" PC .*? TS \d+", text, re.S):

        def number(pattern, otherwise, packets=packets):
            found = re.search(pattern, packets)
            return int(found[1], 0) if found else otherwise

        yield (
            *(number(r"TS (\d+)", 0), number(r"PC (\w+)", 0), number(r"VA (\w+)", 0)),
            sum(1 << EVENT_BITS[event] for event in re.search(r"EV (.*)", packets)[1].split()),
            *(number(r"LAT (\d+) TOT", 0), number(r"CONTEXT (\w+)", -1)),
            number(r"DATA-SOURCE (\d+)", -1),
            0 if " LD " in packets else 1 if " ST " in packets else -1,
        )


@pytest.mark.parametrize("name", ["two-records", "four-records"])
def test_packets(name):
    ours = decode_spe(shared_data(f"perf-data/spe/{name}.bin").read_bytes())
    ours["ip"] &= LOW_BYTES
    ours["address"] &= LOW_BYTES
    assert ours.tolist() == list(perfs_records(name))


def test_data_sources():
    profile = hwcount.load(shared_data("perf-data/spe/SYNTHETIC-n1-all-sources.data"))
    text = shared_data("perf-data/expected/SYNTHETIC-n1-all-sources.script.txt").read_text()
    rows = [(int(w[0], 16), int(w[-1], 16), int(w[-2])) for w in map(str.split, text.splitlines())]
    theirs = DataSources(np.array([int(line.split()[1], 16) for line in text.splitlines()], "u8"))
    ours = DataSources(profile._view.recording.hardware.data_source)
    assert list(profile.samples[["address", "ip", "latency"]].itertuples(False, None)) == rows
    assert (list(ours.peer), list(ours.levels)) == (list(theirs.peer), list(theirs.levels))


def operation(ticks, address, store, source):
    """With an extended header on its address, and alignment padding."""
    return struct.pack(
        "=BQ2sQ2s2sBHBBBQ",
        *(0xB0, 0x401000 | 1 << 63, b"\x20\xb2", address | 0x5A << 56, b"\x20\x00"),
        *(bytes([0x49, store]), 0x98, 200, 0x43, source, 0x71, ticks),
    )


@pytest.mark.parametrize(("cpu", "peers"), [("0x410fd0c0", 500), ("0xc00fac30", None)])
def test_threads_come_from_switches_and_times_from_ticks(tmp_path, cpu, peers):
    records = made.record(70, struct.pack("=IIQQ", 4, 0, 8, 1))
    records += made.record(79, struct.pack("=QQQ", 1, 80, 5000))  # 40 ns a tick
    for n in (0, 1):
        trace = b"".join(operation(999 * t + n, 0x7000 + 8 * n, t % 2, 9) for t in range(1, 501))
        records += made.record(14, struct.pack("=IIQQ", made.PID, 101 + n, 1, n))
        records += made.record(71, struct.pack("=QQQiiii", len(trace), 0, 0, n, -1, n, 0)) + trace
    (tmp_path / "spe.data").write_bytes(made.pipe_form(records, machine="aarch64", cpu=cpu))
    document = hwcount.load(tmp_path / "spe.data").to_dict()
    assert (document["source"], document["verdict"]) == ("spe", "false_sharing")
    assert document["seconds"] == pytest.approx(499 * 999 * 40e-9, rel=1e-3)
    assert (document["memory"]["peer_local"], document["memory"]["hitm_local"]) == (peers, None)
    accesses = document["findings"][0]["accesses"]
    assert {(a["address"], a["pid"], *a["tids"]) for a in accesses} == {
        ("0x7000", made.PID, 101),
        ("0x7008", made.PID, 102),
    }


@pytest.mark.parametrize("sign", ["departure", "timer"])
def test_threads_that_were_already_running(tmp_path, sign):
    records = made.record(70, struct.pack("=IIQQ", 4, 0, 8, 1))
    for n in (0, 1):
        trace = b"".join(operation(999 * t + n, 0x7000 + 8 * n, t % 2, 9) for t in range(1, 501))
        records += made.record(71, struct.pack("=QQQiiii", len(trace), 0, 0, n, -1, n, 0)) + trace
        if sign == "departure":
            records += made.record(14, struct.pack("=IIQQ", made.PID, 101 + n, 10**6, n), 1 << 13)
    if sign == "timer":
        records += made.contention(20, 0, 0).tobytes()
    (tmp_path / "spe.data").write_bytes(made.pipe_form(records, machine="aarch64"))
    samples = hwcount.load(tmp_path / "spe.data").samples
    assert samples.value_counts(["address", "tid"]).to_dict() == {
        (0x7000, 101): 500,
        (0x7008, 102): 500,
    }


def traced(tmp_path, first_context, stride=8, sideband=b"", switches=True):
    """Two threads, 101 and 102, whose records name them by ids that start at `first_context`."""
    records = made.record(70, struct.pack("=IIQQ", 4, 0, 8, 1)) + sideband
    for n in (0, 1):
        context = struct.pack("=BI", 0x64, first_context + n) + bytes(3)
        trace = b"".join(
            context + operation(99_999 * t + n, 0x7000 + stride * n, t % 2, 9 if stride < 64 else 0)
            for t in range(1, 501)
        )
        if switches:
            records += made.record(14, struct.pack("=IIQQ", made.PID, 101 + n, 1, n))
        records += made.record(71, struct.pack("=QQQiiii", len(trace), 0, 0, n, -1, n, 0)) + trace
    (tmp_path / "spe.data").write_bytes(
        made.pipe_form(records, machine="aarch64", cpu="0x410fd0c0")
    )
    return hwcount.load(tmp_path / "spe.data")


@pytest.mark.parametrize("first_context", [101, 102, 70_001])
def test_contexts_from_outside_a_container_do_not_split_its_process(tmp_path, first_context):
    profile = traced(tmp_path, first_context)
    assert profile.verdict == "false_sharing"
    assert {(a.pid, *a.tids) for a in profile.findings[0].accesses} == {(100, 101), (100, 102)}


def test_unknown_contexts_belong_to_the_only_process_or_are_a_doubt(tmp_path):
    name = made.record(3, struct.pack("=II8sIIQQ", 100, 100, b"a", 100, 100, 0, 0))
    assert traced(tmp_path, 70_001, sideband=name, switches=False).verdict == "false_sharing"
    profile = traced(tmp_path, 70_001, switches=False)
    assert (profile.verdict, profile.doubts[0].cause) == ("inconclusive", "pid_namespace")


@pytest.mark.parametrize(("truncated", "verdict"), [(0, "clean"), (1, "inconclusive")])
def test_a_truncated_trace_is_a_doubt(tmp_path, truncated, verdict):
    aux = made.record(11, struct.pack("=QQQIIQQ", 0, 0, truncated, 100, 101, 5, 0))
    profile = traced(tmp_path, 101, stride=64, sideband=aux)
    assert profile.verdict == verdict
    assert [doubt.cause for doubt in profile.doubts] == ["dropped"] * truncated

"""Arm SPE's packets, against perf's decoding of the same bytes."""

import re
import struct

import numpy as np
import perf_files as made
import pytest
from source_support import load_perf_data
from support import shared_data

import hwcount
from hwcount.data.data_source import DataSources
from hwcount.kernel.perf.records import RecordType, decode_spe

EVENT_BITS = {"RETIRED": 1, "L1D-ACCESS": 2, "L1D-REFILL": 3, "TLB-ACCESS": 4, "NOT-TAKEN": 6}
LOW_BYTES = (1 << 56) - 1
SPE_INFO = made.record(RecordType.AUXTRACE_INFO, struct.pack("=IIQQ", 4, 0, 8, 1))
SWITCH = 14
SWITCH_OUT = 1 << 13


def number_in(packets, pattern, otherwise):
    match = re.search(pattern, packets)
    return int(match[1], 0) if match else otherwise


def operation_in(packets):
    if " LD " in packets:
        return 0
    return 1 if " ST " in packets else -1


def perfs_records(name):
    """Yields what perf made of each record, in the order of `decode_spe`'s fields."""
    text = shared_data(f"perf-data/expected/{name}.packets.txt").read_text()
    for packets in re.findall(r" PC .*? TS \d+", text, re.S):
        events = re.search(r"EV (.*)", packets)[1].split()
        yield (
            number_in(packets, r"TS (\d+)", 0),
            number_in(packets, r"PC (\w+)", 0),
            number_in(packets, r"VA (\w+)", 0),
            sum(1 << EVENT_BITS[event] for event in events),
            number_in(packets, r"LAT (\d+) TOT", 0),
            number_in(packets, r"CONTEXT (\w+)", -1),
            number_in(packets, r"DATA-SOURCE (\d+)", -1),
            operation_in(packets),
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
    """Returns one record, with an extended header on its address and with alignment padding."""
    return struct.pack(
        "=BQ2sQ2s2sBHBBBQ",
        *(0xB0, 0x401000 | 1 << 63, b"\x20\xb2", address | 0x5A << 56, b"\x20\x00"),
        *(bytes([0x49, store]), 0x98, 200, 0x43, source, 0x71, ticks),
    )


def aux_data(cpu, trace):
    header = struct.pack("=QQQiiii", len(trace), 0, 0, cpu, -1, cpu, 0)
    return made.record(RecordType.AUXTRACE, header) + trace


def switch(tid, cpu, time, misc=0):
    return made.record(SWITCH, struct.pack("=IIQQ", made.PID, tid, time, cpu), misc)


def load_trace(folder, records, **options):
    return load_perf_data(folder, made.pipe_form(records, machine="aarch64", **options))


@pytest.mark.parametrize(("cpu", "peers"), [("0x410fd0c0", 500), ("0xc00fac30", None)])
def test_threads_come_from_switches_and_times_from_ticks(tmp_path, cpu, peers):
    records = SPE_INFO
    records += made.record(RecordType.TIME_CONV, struct.pack("=QQQ", 1, 80, 5000))  # 40 ns a tick
    for n in (0, 1):
        trace = b"".join(operation(999 * t + n, 0x7000 + 8 * n, t % 2, 9) for t in range(1, 501))
        records += switch(101 + n, n, time=1)
        records += aux_data(n, trace)
    document = load_trace(tmp_path, records, cpu=cpu).to_dict()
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
    records = SPE_INFO
    for n in (0, 1):
        trace = b"".join(operation(999 * t + n, 0x7000 + 8 * n, t % 2, 9) for t in range(1, 501))
        records += aux_data(n, trace)
        if sign == "departure":
            records += switch(101 + n, n, time=10**6, misc=SWITCH_OUT)
    if sign == "timer":
        records += made.contention(20, 0, 0).tobytes()
    samples = load_trace(tmp_path, records).samples
    assert samples.value_counts(["address", "tid"]).to_dict() == {
        (0x7000, 101): 500,
        (0x7008, 102): 500,
    }


def traced(tmp_path, first_context, stride=8, sideband=b"", switches=True):
    """Returns the profile of threads 101 and 102, whose records have ids from `first_context`."""
    records = SPE_INFO + sideband
    for n in (0, 1):
        context = struct.pack("=BI", 0x64, first_context + n) + bytes(3)
        trace = b"".join(
            context + operation(99_999 * t + n, 0x7000 + stride * n, t % 2, 9 if stride < 64 else 0)
            for t in range(1, 501)
        )
        if switches:
            records += switch(101 + n, n, time=1)
        records += aux_data(n, trace)
    return load_trace(tmp_path, records, cpu="0x410fd0c0")


@pytest.mark.parametrize("first_context", [101, 102, 70_001])
def test_contexts_from_outside_a_container_do_not_split_its_process(tmp_path, first_context):
    profile = traced(tmp_path, first_context)
    assert profile.verdict == "false_sharing"
    assert {(a.pid, *a.tids) for a in profile.findings[0].accesses} == {(100, 101), (100, 102)}


def test_unknown_contexts_belong_to_the_only_process_or_are_a_doubt(tmp_path):
    name = made.record(RecordType.COMM, struct.pack("=II8sIIQQ", 100, 100, b"a", 100, 100, 0, 0))
    assert traced(tmp_path, 70_001, sideband=name, switches=False).verdict == "false_sharing"
    profile = traced(tmp_path, 70_001, switches=False)
    assert (profile.verdict, profile.doubts[0].cause) == ("inconclusive", "pid_namespace")


@pytest.mark.parametrize(
    ("truncated", "verdict", "causes"), [(0, "clean", []), (1, "inconclusive", ["dropped"])]
)
def test_a_truncated_trace_is_a_doubt(tmp_path, truncated, verdict, causes):
    aux = made.record(RecordType.AUX, struct.pack("=QQQIIQQ", 0, 0, truncated, 100, 101, 5, 0))
    profile = traced(tmp_path, 101, stride=64, sideband=aux)
    assert profile.verdict == verdict
    assert [doubt.cause for doubt in profile.doubts] == causes

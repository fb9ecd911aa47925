"""What hardware samples cost, held against the CPU time. The perf.data files are made up."""

import struct
from dataclasses import replace

import numpy as np
import perf_files as made
import pytest

import hwcount
from hwcount.kernel.perf.attr import Flag, Sample

SHARED, PRIVATE = 0x7000_0000, 0x9000_0000
NOTHING_KNOWN = 0x1E05080021
CYCLES_A_SECOND, LATENCY, SECONDS = 3e9, 100, 2
WITH_PERIODS = replace(
    made.ATTR,
    flags=made.ATTR.flags | Flag.FREQUENCY,
    period=4000,
    sample_type=made.MEMORY | Sample.PERIOD | Sample.IDENTIFIER,
)
SAMPLE = np.dtype(
    [("type", "u4"), ("misc", "u2"), ("size", "u2"), ("id", "u8"), ("ip", "u8")]
    + [("pid", "u4"), ("tid", "u4")]
    + [(name, "u8") for name in ("time", "address", "cpu", "period", "latency", "source")]
)
LOADS, STORES = 1, 2  # the events' ids


def sampled(event, source, address, stride, events_a_second):
    """Returns the samples of two threads with this many events a second: 2,000 a second at most."""
    count = int(2 * SECONDS * min(events_a_second, 2000))
    plain, samples = made.contention(count, address, stride), np.zeros(count, SAMPLE)
    for name in made.SAMPLE.names:
        samples[name] = plain[name]
    samples["time"] = 10**9 + np.sort(
        np.random.default_rng(address).integers(SECONDS * 1e9, size=count)
    )
    samples["period"] = 2 * SECONDS * events_a_second / count
    samples[["size", "id", "source"]] = (SAMPLE.itemsize, event, source)
    return samples.tobytes()


def private_stores(source=made.STORE):
    return sampled(STORES, source, PRIVATE, 4096, 1e8)


@pytest.fixture
def load(load):
    """Opens records of the two events as a perf.data file."""

    def write_and_load(records, store_code=0x82D0, cpu="GenuineIntel,6,158,10", **options):
        stores = replace(WITH_PERIODS, config=store_code)
        attrs = [
            made.record(64, attr.pack() + struct.pack("=Q", number))
            for attr, number in ((WITH_PERIODS, LOADS), (stores, STORES))
        ]
        content = made.pipe_form(b"".join([*attrs, records]), WITH_PERIODS, cpu=cpu)
        return load(content, **options)

    return write_and_load


def test_a_hundred_transfers_a_second_are_harmless(load, tmp_path):
    records = sampled(LOADS, made.HITM_LOAD, SHARED, 8, 100) + private_stores()
    records += sampled(STORES, made.MISSED_STORE, SHARED, 8, 100)
    assert load(records).verdict == "clean"
    everything = load(records, min_share=0)
    assert everything.findings[0].share == pytest.approx(100 * LATENCY / CYCLES_A_SECOND, rel=0.1)
    everything.save(tmp_path / "run.hwc")
    assert hwcount.load(tmp_path / "run.hwc").verdict == "clean"


@pytest.mark.parametrize("share", [0.02, 0.5])
@pytest.mark.parametrize(
    ("event", "source"), [(LOADS, made.HITM_LOAD), (STORES, made.MISSED_STORE)]
)
def test_the_share_is_of_the_cpu_time(load, event, source, share):
    records = sampled(event, source, SHARED, 8, share * CYCLES_A_SECOND / LATENCY)
    records += sampled(STORES, made.STORE, SHARED, 8, 2000) + private_stores()
    profile = load(records)
    assert profile.verdict == "false_sharing"
    assert profile.findings[0].share == pytest.approx(share, rel=0.1)
    assert profile.to_dict()["share_of"] == "cpu_time" and "of the CPU time" in str(profile)


def test_samples_weigh_by_their_periods(load):
    records = b"".join(
        sampled(LOADS, made.HITM_LOAD, address, 8, rate)
        for address, rate in ((SHARED, 1e6), (PRIVATE, 4e6))
    )
    for start, name in ((SHARED, "[heap]"), (PRIVATE, "[stack]")):
        body = made.mapping(start, 4096, 0, name, rights=3)[8:]
        records = made.record(10, body + struct.pack("=Q", LOADS), 2) + records
    heavy, light = load(records).findings
    assert heavy.count == pytest.approx(light.count, rel=0.05)
    assert heavy.share == pytest.approx(4 * light.share, rel=0.1)


@pytest.mark.parametrize(
    ("cpu", "verdict"),
    [("GenuineIntel,6,158,10", "inconclusive"), ("AuthenticAMD,25,17,1", "clean")],
)
def test_intels_loads_may_be_undercounted(load, cpu, verdict):
    records = sampled(LOADS, made.HITM_LOAD, SHARED, 8, 0.003 * CYCLES_A_SECOND / LATENCY)
    records += sampled(STORES, made.STORE, SHARED, 8, 2000) + private_stores()
    assert load(records, cpu=cpu).verdict == verdict


@pytest.mark.parametrize(
    ("code", "source"), [(0x82D0, NOTHING_KNOWN), (0x2CD, made.L1_LOAD), (0x6D0, made.L1_LOAD)]
)
def test_a_store_is_known_by_its_event(load, code, source):
    records = sampled(LOADS, made.L1_LOAD, SHARED, 4096, 1000) + private_stores(source)
    document = load(records, code).to_dict()
    assert (document["memory"]["loads"], document["memory"]["stores"]) == (4000, 8000)
    assert document["verdict"] == "clean"


def test_stores_that_may_have_missed_cost_their_time(load):
    records = sampled(STORES, NOTHING_KNOWN, SHARED, 8, 1e8) + private_stores(NOTHING_KNOWN)
    assert load(records).findings[0].share == pytest.approx(0.5, rel=0.1)


def of_one_thread(records, thread):
    samples = np.frombuffer(records, SAMPLE)
    return samples[samples["tid"] == np.unique(samples["tid"])[thread]].tobytes()


@pytest.mark.parametrize(("reads_a_second", "verdict"), [(100, "clean"), (3e6, "false_sharing")])
@pytest.mark.parametrize(
    ("store", "updates"), [(made.STORE, False), (NOTHING_KNOWN, False), (made.STORE, True)]
)
def test_a_busy_writer_loses_its_line_only_as_often_as_it_is_read(
    load, store, updates, reads_a_second, verdict
):
    records = of_one_thread(sampled(STORES, store, SHARED, 8, 1e9), 0) + private_stores(store)
    records += of_one_thread(sampled(LOADS, made.HITM_LOAD, SHARED, 8, reads_a_second), 1)
    if updates:
        records += of_one_thread(sampled(LOADS, made.L1_LOAD, SHARED, 8, 5e7), 0)
    assert load(records).verdict == verdict


def test_stores_that_stream_elsewhere_do_not_dilute_a_share(load):
    records = sampled(STORES, made.MISSED_STORE, SHARED, 8, 0.05 * CYCLES_A_SECOND / LATENCY)
    records += sampled(STORES, made.MISSED_STORE, PRIVATE, 4096, 2e8)
    assert load(records).findings[0].share == pytest.approx(0.05, rel=0.1)

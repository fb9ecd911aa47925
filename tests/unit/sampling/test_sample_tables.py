"""When the samples of one event can be split into sharing and the rest."""

import perf_files as made
from source_support import load_perf_data
from support import shared_data

import hwcount
from hwcount.sampling.samples import SampleTables

DATA = 0x7000_0000


def totals(profile, key, with_stores):
    return SampleTables(profile._view.recording, precise=True, with_stores=with_stores).by(key)


def test_precise_samples_are_split_into_sharing_and_the_rest():
    profile = hwcount.load(shared_data("perf-data/memory/c2c-coffeelake-false-sharing.data"))
    rows = totals(profile, "instruction", with_stores=True)
    counter = rows.set_index("ip").loc[0x643765F2435C]
    assert rows.samples.sum() == 3496  # the loads; the stores only show who writes
    assert counter["false"] > 0.8 * counter.samples
    assert rows.other.sum() > 500


def test_loads_alone_are_not_split(tmp_path):
    loads = made.contention(2000, DATA, 8, sources=(made.L1_LOAD,))
    profile = load_perf_data(tmp_path, made.file_form(loads.tobytes()))
    rows = totals(profile, "thread", with_stores=False)
    assert rows[["false", "true", "other"]].isna().all(axis=None)


def test_loads_without_addresses_are_not_split(tmp_path):
    samples = made.contention(2000, DATA, 8)
    samples["address"][samples["source"] == made.HITM_LOAD] = 0
    profile = load_perf_data(tmp_path, made.file_form(samples.tobytes()))
    assert totals(profile, "thread", with_stores=True).other.isna().all()

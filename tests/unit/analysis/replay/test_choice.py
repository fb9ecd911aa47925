"""The fix that a replay chooses, and the kind, cost and headline that follow from it."""

import numpy as np
import pytest
from synthetic import BASE, analysed, own_slot, recording, split_into_objects

from hwcount.data.access_ops import READ, UPDATE, WRITE


def only_finding(made):
    (finding,) = analysed(made).findings
    return finding


@pytest.mark.parametrize("threads", [2, 3, 8])
def test_one_element_for_each_thread_is_padded(threads):
    finding = only_finding(recording(own_slot, threads))
    assert (finding.kind, finding.cost) == ("false", "likely")
    assert vars(finding.fix) == {"change": "pad_elements", "saves": 1, "bytes_added": 56 * threads}


@pytest.mark.parametrize("threads", [2, 4])
def test_a_slice_is_not_taken_for_an_element(threads):
    def seven_floats(thread, times, random):
        return 4 * (7 * thread + random.integers(7, size=len(times)))

    fix = only_finding(recording(seven_floats, threads, size=4)).fix
    assert (fix.change, fix.bytes_added) == ("pad_slices", (64 - 28) * threads)


def test_indices_that_both_threads_read_are_true_sharing():
    def ring(thread, times, random):
        writes = random.random(len(times)) < 0.5
        offsets = np.where(writes, 8 * thread, 8 * (1 - thread))
        return offsets, np.where(writes, WRITE, READ), 2 * thread + writes

    finding = only_finding(recording(ring))
    assert (finding.kind, finding.fix.change, finding.fix.saves) == ("true", "none", 0)
    assert {access.kind for access in finding.accesses} == {"true"}


def test_two_variables_on_one_line_are_separated():
    profile = analysed(split_into_objects(recording(own_slot), ["left", "right"], 8))
    assert {finding.fix.change for finding in profile.findings} == {"separate_objects"}


def test_a_conflict_inside_one_variable_is_not_blamed_on_its_neighbour():
    def also_a_stray_read(thread, times, random):
        stray = random.random(len(times)) < 0.01
        return np.where(stray, 32, 8 * thread), np.where(stray, READ, UPDATE), 2 * stray

    profile = analysed(split_into_objects(recording(also_a_stray_read), ["counts", "other"], 32))
    assert profile.findings[0].fix.change == "pad_elements"


def test_data_that_is_only_stored_to_may_cost_nothing():
    profile = analysed(recording(lambda thread, times, random: (8 * thread, WRITE)))
    (finding,) = profile.findings
    assert finding.cost == "doubtful" and "only store" in finding.cost_doubt
    assert "It may cost nothing." in profile.to_text()


def test_the_headline_leads_with_the_largest_cost():
    def mostly_one_counter(thread, times, random):
        is_false = random.random(len(times)) < 0.04
        return np.where(is_false, 128 + 8 * thread, 0), UPDATE, 2 * is_false

    profile = analysed(split_into_objects(recording(mostly_one_counter), ["total", "own"], 128))
    assert [finding.cost for finding in profile.findings] == ["likely", "doubtful"]
    text = profile.to_text()
    assert text.index("True sharing: 9") < text.index("False sharing: ")
    assert profile.verdict == "false_sharing"


def test_a_mixed_finding_is_split_in_the_headline():
    def mostly_common(thread, times, random):
        common = random.random(len(times)) < 0.75
        return np.where(common, 32, 8 * thread), UPDATE, np.where(common, 2, 0)

    profile = analysed(recording(mostly_common))
    (finding,) = profile.findings
    assert finding.kind == "mixed" and 0.15 < finding.false_share < 0.4
    text = profile.to_text()
    assert text.index("True sharing: ") < text.index(f"False sharing: {finding.false_share:.0%}")


def test_a_recording_always_gives_the_same_fix():
    def mixed(thread, times, random):
        return np.where(random.random(len(times)) < 0.5, 32, 8 * thread)

    made = recording(mixed)
    assert len({only_finding(made).fix for _ in range(3)}) == 1


def test_a_queue_s_slots_are_not_padded():
    def producer_and_consumer(thread, times, random):
        return 8 * random.integers(400, size=len(times)), (WRITE, READ)[thread], 2 * thread

    assert only_finding(recording(producer_and_consumer)).fix.change == "none"


def test_a_barrier_s_phase_is_shared_though_its_stores_are_seldom_seen():
    def barrier(thread, times, random):
        step = random.choice(3, size=len(times), p=[0.33, 0.65, 0.02])
        return np.where(step == 0, 0, 4), np.choose(step, (UPDATE, READ, WRITE)), step

    assert only_finding(recording(barrier, size=4)).fix.change == "none"


def test_the_kind_of_a_filtered_finding():
    def half_common(thread, times, random):
        common = random.random(len(times)) < 0.5
        return np.where(common, 32, 8 * thread), UPDATE, np.where(common, 2, 0)

    profile = analysed(recording(half_common))
    (finding,) = profile.filter(thread=101).findings
    assert (finding.kind, finding.fix) == ("mixed", profile.findings[0].fix)
    assert profile.filter(address=BASE + 32).verdict == "true_sharing"

"""The model's presets, on work whose counts are known."""

import pytest
from support import python
from translated_support import needs_translator

import hwcount

pytestmark = needs_translator
TURNS = 20_000_000
ACCESSES = 2_000_000


@pytest.fixture
def counts_for_each(known_program):
    """Returns the counts for each unit of work, less those of starting the program."""

    def count(work, units, events, **options):
        def run(amount):
            command = [known_program, work, str(amount)]
            return hwcount.stat(command, events=list(events), source="model", **options)

        few, many = run(units // 10), run(units // 10 + units)
        assert many.modelled == list(events)
        return {name: (many[name] - few[name]) / units for name in events}

    return count


MIXES = {
    "integers": {"TOT_INS": 8, "LD_INS": 3, "SR_INS": 2, "LST_INS": 5, "BR_INS": 1, "FP_INS": 0},
    "branches": {"BR_INS": 4, "BR_CN": 2, "BR_UCN": 2, "BR_TKN": 1.75, "BR_NTK": 0.25},
    "arithmetic": {"FP_INS": 5, "SP_OPS": 5, "DP_OPS": 3, "FP_OPS": 9}
    | {"VEC_SP": 1, "VEC_DP": 1, "VEC_INS": 3},
}


@pytest.mark.parametrize("work", MIXES)
@pytest.mark.parametrize("beside", [[], ["L2_DCM"]], ids=["alone", "with caches"])
def test_the_mix_of_a_loop_in_a_block(known, work, beside):
    known(work, 1)
    with hwcount.count(*MIXES[work], *beside, source="model", scope="thread") as counts:
        known(work, TURNS)
    found = {name: counts[name] / TURNS for name in MIXES[work]}
    assert found == pytest.approx(MIXES[work], rel=0.001, abs=1e-5)


def test_the_mix_of_a_loop_in_a_command(counts_for_each):
    expected = MIXES["branches"] | {"TOT_INS": 6.25}
    assert counts_for_each("branches", TURNS, expected) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        ("read_within_l1", {"L1_DCA": 1, "L1_DCH": 1, "L1_DCM": 0, "L2_DCA": 0}),
        ("read_within_l2", {"L1_LDM": 1, "L1_STM": 0, "L2_DCR": 1, "L2_DCH": 1, "L2_DCM": 0}),
        ("write_within_l2", {"L1_LDM": 0, "L1_STM": 1, "L2_DCW": 1, "RFO": 0}),
        ("read_beyond_l2", {"L2_LDM": 1, "L2_STM": 0, "TLB_DM": 0, "RFO": 0, "CL_XFER": 0}),
        ("write_beyond_l2", {"L2_STM": 1, "RFO": 1, "CA_CLN": 1, "CA_INV": 0, "CA_SNP": 0}),
        ("read_8_of_a_set", {"L1_DCM": 0}),
        ("read_9_of_a_set", {"L1_DCM": 1}),
        ("read_many_pages", {"TLB_DM": 1}),
    ],
)
def test_the_misses_of_a_sweep(known, work, expected):
    with hwcount.count(*expected, source="model", scope="thread") as counts:
        known(work, ACCESSES)
    found = {name: counts[name] / ACCESSES for name in expected}
    assert found == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    ("cache", "l1_misses", "l2_misses"), [("192K,12", 0, 0), ("12K,4:64K,2", 1, 1)]
)
def test_another_cache(known, cache, l1_misses, l2_misses):
    with hwcount.count("L1_DCM", "L2_DCM", source="model", cache=cache, scope="thread") as counts:
        known("read_within_l2", ACCESSES)
    found = [counts["L1_DCM"] / ACCESSES, counts["L2_DCM"] / ACCESSES]
    assert found == pytest.approx([l1_misses, l2_misses], abs=0.005)


def test_a_string_instruction_has_an_access_for_each_line(known):
    lines = 500_000
    with hwcount.count("L1_DCA", "L1_LDM", "L1_STM", "LD_INS", source="model") as counts:
        known("copy_lines", lines)
    found = [count / lines for count in counts.values()]
    assert found == pytest.approx([2, 1, 1, 0], abs=0.05)


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        (
            "hand_over",
            {"HITM": 1, "CL_XFER": 1, "CA_ITV": 1, "RFO": 1, "CA_SHR": 1, "CA_CLN": 1}
            | {"CA_INV": 1, "CA_SNP": 2},
        ),
        ("take_turns_writing", {"HITM": 0, "CL_XFER": 1, "RFO": 1, "CA_SHR": 0, "CA_CLN": 0}),
        # A spinning load may race with the store, and the transfer is then the next store's.
        ("ping_pong", {"CL_XFER": 1, "CA_INV": 1}),
    ],
)
def test_lines_that_pass_between_threads(known, work, expected):
    lines = 100_000
    with hwcount.count(*expected, source="model") as counts:
        known(work, lines)
    found = {name: counts[name] / lines for name in expected}
    assert found == pytest.approx(expected, abs=0.03)


def test_a_hand_over_in_a_command(counts_for_each):
    assert counts_for_each("hand_over", 100_000, ["HITM"])["HITM"] == pytest.approx(1, abs=0.03)


def test_a_product_of_matrices_on_the_threads_that_blas_already_has():
    total, by_thread = python("""
        import numpy as np
        a = np.ones((800, 800))
        a @ a
        with hwcount.count("DP_OPS", source="model") as counts:
            a @ a
        rows = counts.to_dict()["threads"]
        print(json.dumps([counts["DP_OPS"], [row["values"]["DP_OPS"] for row in rows]]))
    """)
    assert total == pytest.approx(2 * 800**3, rel=0.05)
    assert sum(by_thread) == total
    assert all(by_thread)


def test_a_block_repeats():
    runs = python("""
        words = [str(number * 7919 % 100_003) for number in range(100_000)]
        def work():
            return len(sorted(words))
        runs = []
        for _ in range(6):
            with hwcount.count("TOT_INS", "BR_TKN", "L1_DCM", "L2_DCM", source="model") as counts:
                work()
            runs.append(dict(counts))
        print(json.dumps(runs[1:]))
    """)
    assert runs == [pytest.approx(runs[0], rel=0.001)] * len(runs)

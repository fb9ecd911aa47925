"""Commands under the counting model."""

import os
import shlex
import signal
import sys

import pytest
from support import PROGRAMS, limited, output_of, python, run
from translated_support import modelled, needs_translator

import hwcount

pytestmark = needs_translator
CASES = PROGRAMS / "translated"
SKIPPED = 77


@pytest.fixture
def program(compiled):
    return lambda name, *flags: compiled(CASES / name, "-O1", "-ldl", *flags)


def flops(*command, **options):
    return output_of(hwcount.stat, *command, events="DP_OPS", source="model", **options)[0]


def as_alone(*command, **options):
    alone = run(*command, check=False)
    if alone.returncode == SKIPPED:
        pytest.skip("this kernel cannot do that")
    result = modelled(*command, **options)
    assert (result.output, result.status) == (alone.stdout, 0)
    return result


@pytest.mark.parametrize("name", ["signals.c", "faults.c", "children.c"])
def test_a_program_behaves_as_it_does_alone(program, name):
    assert as_alone(program(name)).doubts == ""


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("gs", "it uses the gs register"),
        ("restartable_sequence", "restartable sequences"),
        ("address_space_limit", "no more memory for its translation"),
        ("raw_exec", "without the C library's exec functions (1 in all)"),
    ],
)
def test_what_cannot_be_translated_runs_natively(program, case, reason):
    assert reason in as_alone(program("departures.c"), case, events=["TOT_INS"]).doubts


def test_children_are_counted_and_have_rows(known_program):
    loop = f"{shlex.quote(str(known_program))} arithmetic"
    counts = flops(
        "sh", "-c", f"{loop} 1000 & {loop} 2000; wait; exec {loop} 4000", per_thread=True
    )
    assert counts["DP_OPS"] == 3 * 7000
    rows = [row["values"]["DP_OPS"] for row in counts.to_dict()["threads"]]
    assert sorted(rows) == [3000, 6000, 12000]
    assert (counts.caveats, counts.status) == ({}, 0)
    assert not any("killed" in note for note in counts.notes)


def test_a_child_that_was_not_seen_marks_the_counts(compiled, known_program):
    static = compiled(PROGRAMS / "modelled/known.c", "-O2", "-static")
    counts = flops("sh", "-c", f"{known_program} arithmetic 1000; {static}")
    assert counts["DP_OPS"] == 3000
    assert counts.caveats == {"DP_OPS": "a part of the run is left out"}
    assert "because it is linked statically" in " ".join(counts.notes)


def test_a_killed_program_keeps_nearly_all_its_counts(known_path):
    code = "import ctypes, os, sys; ctypes.CDLL(sys.argv[1]).arithmetic(10**7); os.kill(0, 9)"
    counts = flops(sys.executable, "-S", "-c", code, known_path, timeout=60)
    assert counts.status == 128 + signal.SIGKILL
    assert counts["DP_OPS"] == pytest.approx(3e7, abs=3 * 4094)
    assert "A process was killed" in " ".join(counts.notes)


def test_the_environment_keeps_no_preload():
    _, printed = output_of(hwcount.stat, "env", source="model", environment={"PATH": os.defpath})
    assert "LD_PRELOAD" not in printed and "PATH=" in printed


def test_a_limit_on_address_space(known_program):
    code = """
        import ctypes, sys
        command = [sys.argv[1], "arithmetic", "1000"]
        counts = hwcount.stat(command, events=["DP_OPS", "HITM"], source="model")
        with hwcount.count("TOT_INS", "HITM", source="model") as block:
            pass
        print(json.dumps([counts["DP_OPS"], block["TOT_INS"] > 0]))
    """
    assert python(code, known_program, wrapper=limited("-v 2000000")) == [3000, True]


@pytest.mark.slow
def test_a_block_inside_a_modelled_command(known_path):
    code = """if True:
        import ctypes, sys, hwcount
        known = ctypes.CDLL(sys.argv[1])
        with hwcount.count("DP_OPS", "L1_DCM", source="model") as counts:
            known.arithmetic(10**6)
        known.arithmetic(10**6)
        print(counts["DP_OPS"], counts["L1_DCM"])
    """
    counts, printed = output_of(
        hwcount.stat, sys.executable, "-c", code, known_path, events="DP_OPS", source="model"
    )
    in_block, misses = map(int, printed.split())
    assert (in_block, counts["DP_OPS"]) == pytest.approx((3e6, 6e6), rel=0.01)
    assert misses > 0

"""Ids and comparisons on real programs. benchmarks/test_diff.py runs many more."""

import pytest
from layout_corpus import build_layout
from support import CORPUS, PROGRAMS, TESTS, build, cli, need_source, output_of, run, slow_unless

import hwcount
from hwcount.counting.model.readings import RANDOM_ADDRESSES

IDS = {
    "identities:stats[].hits",
    "identities:set_up/tallies[].hits",
    "identities:stack@count_stack",
    "identities:seen@count_lines",
    "identities:seen@count_words",
}
# The program of the recordings of format version 1, as far as its names go.
TALLY = """
#include "corpus.h"
struct tally { volatile long hits; };
static void *worker(void *argument) {
    struct tally *own = argument;
    for (double end = corpus_deadline(); corpus_now() < end;)
        for (int i = 0; i < BATCH; i++)
            own->hits++;
    return NULL;
}
int main(void) {
    struct tally *tallies = aligned_alloc(LINE, 4 * LINE);
    pthread_t other = corpus_start(worker, &tallies[APART]);
    worker(&tallies[0]);
    return pthread_join(other, NULL);
}
"""


@pytest.mark.sampling
@pytest.mark.parametrize(
    ("flags", "source"),
    [
        slow_unless(True, "-O2", "auto"),
        slow_unless(True, "-O0 -DMOVED -no-pie", "auto"),
        slow_unless(False, "-O2 -DMOVED", "signal"),
        slow_unless(False, "-O1 -DMOVED", "translated"),
    ],
)
def test_ids_outlast_a_rebuild(compiled, monkeypatch, flags, source):
    need_source(source)
    monkeypatch.setenv("CORPUS_SECONDS", "0.15" if source == "auto" else "0.4")
    profile = hwcount.sharing([compiled(PROGRAMS / "identities.c", *flags.split())], source=source)
    assert {finding.id for finding in profile.findings} == IDS, profile


@pytest.mark.sampling
def test_a_padded_twin_is_fixed_and_a_second_run_is_no_change(folder):
    packed, padded = (
        build_layout("counters_struct.c", folder, one) for one in (None, "pad_elements")
    )
    first, second = (output_of(hwcount.sharing, packed)[0] for _ in range(2))
    twin, _ = output_of(hwcount.sharing, padded, 4)
    assert hwcount.diff(first, second).changes <= {"same", "unknown"}
    assert [(one.id, one.change) for one in hwcount.diff(first, twin).findings] == [
        ("counters_struct:traffic", "fixed")
    ]
    assert [one.change for one in hwcount.diff(twin, first).findings] == ["new"]


@pytest.mark.sampling
@pytest.mark.perf_events
@pytest.mark.parametrize(("apart", "changes"), [(1, {"same", "unknown"}), (16, {"fixed"})])
def test_a_version_1_recording_against_a_new_run(folder, monkeypatch, apart, changes):
    monkeypatch.setenv("CORPUS_SECONDS", "0.5")
    (folder / "tally.c").write_text(TALLY)
    program = build(folder / "tally.c", folder / "tally", "-O2", f"-I{CORPUS}", f"-DAPART={apart}")
    now = hwcount.sharing([program], source="timer")
    (finding,) = hwcount.diff(TESTS / "recordings/1/timer.hwc", now).findings
    assert finding.id == "tally:main/tallies[].hits" and finding.change in changes


def test_modelled_counts_are_a_steady_gate(folder):
    need_source("translated")
    (folder / "sum.c").write_text(
        """
        #include <stdlib.h>
        __attribute__((noinline)) void add(int n) { for (volatile int i = 0; i < n; i++); }
        int main(int count, char **words) { add(atoi(words[1])); }
        """
    )
    program = build(folder / "sum.c", folder / "sum", "-O2")
    first, second, more = (
        hwcount.stat([program, str(rounds)], source="model", by="function")
        for rounds in (1_000_000, 1_000_000, 1_050_000)
    )
    assert hwcount.diff(first, second).changes == {"same"}
    diff = hwcount.diff(first, more)
    assert diff.changes == {"same", "worse"} and diff.functions[0].function == "add"


def test_modelled_misses_come_from_fixed_addresses():
    need_source("translated")

    def stack_and_notes():
        counts, printed = output_of(
            hwcount.stat, "grep", "stack", "/proc/self/maps", source="model", events="L1_DCM"
        )
        return printed, counts.notes

    personality = run("cat", "/proc/self/personality").stdout
    first, notes = stack_and_notes()
    if RANDOM_ADDRESSES in notes:
        pytest.skip("this system does not let a program turn address randomisation off")
    assert "[stack]" in first and stack_and_notes()[0] == first
    assert run("cat", "/proc/self/personality").stdout == personality


def test_random_addresses_are_noted_where_they_cannot_be_fixed(compiled):
    need_source("translated")
    wrapper = [compiled(PROGRAMS / "deny.c"), "addresses"]
    result = cli("stat", "--source=model", "-eL1_DCM", "true", wrapper=wrapper)
    assert result.returncode == 0 and RANDOM_ADDRESSES in result.stderr

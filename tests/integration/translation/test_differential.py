"""Random sequences of instructions do the same under the translator as on the CPU alone."""

import os
import signal
from collections import Counter
from contextlib import closing
from functools import cache

import pytest
from support import slow_unless

from hwcount.kernel.shared.count_kinds import Part
from hwcount.launch.translated import why_not_translated

if reason := why_not_translated():
    pytest.skip(reason, allow_module_level=True)

from differential import running
from differential.layout import CODE, INPUTS
from differential.opcodes import runnable_opcodes
from differential.oracle import WRITE, expectations
from differential.sequences import write_batch
from translated_support import cpu_flags

pytestmark = pytest.mark.skipif("xsave" not in cpu_flags(), reason="the driver needs xsave")

SEQUENCES = 250
# The first 8 runs of a block are all sampled, so only later ones go by their checks.
ROUNDS = 8
SEEDS = range(*map(int, os.environ.get("HWCOUNT_DIFFERENTIAL_SEEDS", "0:12").split(":")))
mappings = pytest.mark.parametrize("mapping", ["read-only", "writable"])


class Trial:
    """A batch of sequences, with what each did natively."""

    def __init__(self, seed, folder, driver, translator):
        self.batch = write_batch(seed, SEQUENCES)
        running.write_files(self.batch, folder)
        self.instructions = {each.ip: each for each in self.batch.instructions()}
        self.native = running.step_natively(driver, folder)
        self.expected = [list(expectations(self.instructions, run.steps)) for run in self.native]
        self.translate = cache(lambda *arguments: translator.run(driver, folder, *arguments))
        self.count = lambda *arguments: translator.count(driver, folder, *arguments)

    def pair_up(self, runs):
        """Returns each translated run with the number of the native run that had its input."""
        each = len(runs) // SEQUENCES
        assert each and len(runs) == each * SEQUENCES
        return [(at // each * INPUTS + at % INPUTS, run) for at, run in enumerate(runs)]

    def has_faulted(self, number):
        outcome, end = self.native[number].outcome, self.batch.entries[number // INPUTS + 1]
        return (outcome.signal, outcome.ip) != (signal.SIGILL, end - 2)

    def listing(self, number):
        start, end = self.batch.entries[number // INPUTS :][:2]
        lines = [f"{each.ip:#x} {each:g}" for each in self.batch.instructions(start, end)]
        return "\n".join([f"Seed {self.batch.seed}, sequence {number // INPUTS}:", *lines])

    def check_outcomes(self, runs):
        for number, run in self.pair_up(runs):
            outcome, native = run.outcome, self.native[number].outcome
            if self.has_faulted(number):  # flags that the code would have overwritten are lost
                outcome = outcome._replace(flags=native.flags)
            assert outcome == native, self.listing(number)

    def check_trace(self, number, trace):
        """After a fault the trace may have more, since checks run ahead of their instructions."""
        at = 0
        for ip, expected in self.expected[number]:
            accesses = expected.accesses
            if expected.otherwise and trace[at : at + 1] == expected.otherwise:
                accesses = expected.otherwise
            found = trace[at : at + len(accesses)]
            assert sorted(found) == sorted(accesses), (
                f"{self.instructions[ip]:g}\n{self.listing(number)}"
            )
            at += len(accesses)
        assert at == len(trace) or self.has_faulted(number), self.listing(number)


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return running.build_driver(tmp_path_factory.mktemp("driver"))


@pytest.fixture(scope="module")
def tracing_runtime(tmp_path_factory):
    return running.build_tracing_runtime(tmp_path_factory.mktemp("runtime"))


@pytest.fixture(scope="module", params=[slow_unless(seed == SEEDS[0], seed) for seed in SEEDS])
def trial(request, tmp_path_factory, driver):
    with closing(running.Translator()) as translator:
        yield Trial(request.param, tmp_path_factory.mktemp("batch"), driver, translator)


def first_uses(trace):
    """Returns the accesses that must miss: the first use of each line, and its first write."""
    firsts = {}
    for access in trace:
        if access.address >= CODE:  # the constants there keep their permits from run to run
            continue
        for line in range(access.address // 64, (access.address + access.size - 1) // 64 + 1):
            firsts.setdefault((line, "use"), access)
            if access.op & WRITE:
                firsts.setdefault((line, "write"), access)
    return firsts


def test_the_sequences_run_most_opcodes_and_seldom_fault(trial):
    ran = {trial.instructions[step.ip].code for run in trial.native for step in run.steps}
    assert len(ran.intersection(runnable_opcodes())) > len(runnable_opcodes()) / 2
    assert sum(map(trial.has_faulted, range(len(trial.native)))) < len(trial.native) / 5


@mappings
def test_registers_flags_and_memory_end_as_they_do_natively(trial, mapping):
    runs, _ = trial.translate(running.REAL_RUNTIME, 64, ROUNDS, mapping)
    trial.check_outcomes(runs)


@mappings
def test_each_instruction_has_its_total_of_accesses(trial, mapping):
    _, totals = trial.translate(running.REAL_RUNTIME, 64, ROUNDS, mapping)
    for first in range(0, len(trial.native), INPUTS):
        numbers = range(first, first + INPUTS)
        if any(map(trial.has_faulted, numbers)):  # a block is counted as a whole
            continue
        expected = Counter()
        for number in numbers:
            for ip, each in trial.expected[number]:
                expected[ip] += ROUNDS * each.count
        start, end = trial.batch.entries[first // INPUTS :][:2]
        found = Counter({ip: totals[ip] for ip in range(start, end) if ip in totals})
        assert found == expected, trial.listing(first)


@mappings
def test_the_model_gets_the_accesses_that_iced_gives(trial, tracing_runtime, mapping):
    # The model gives no permits for lines of 16 bytes, so every access reaches it.
    runs, _ = trial.translate(tracing_runtime, 16, 1, mapping)
    trial.check_outcomes(runs)
    for number, run in trial.pair_up(runs):
        trial.check_trace(number, run.trace)


def test_no_check_lets_a_miss_pass(trial, tracing_runtime):
    every_access, _ = trial.translate(tracing_runtime, 16, 1, "read-only")
    runs, _ = trial.translate(tracing_runtime, 64, ROUNDS, "forget")
    trial.check_outcomes(runs)
    misses = [first_uses(run.trace) for run in every_access]
    for number, run in trial.pair_up(runs):
        assert first_uses(run.trace) == misses[number], trial.listing(number)
    reported = sum(len(run.trace) for run in runs)
    assert reported < ROUNDS * sum(len(run.trace) for run in every_access), "no check passed"


@mappings
@pytest.mark.parametrize("parts", [Part.NONE, ~Part.NONE], ids=["mix", "all parts"])
def test_the_counting_model_changes_nothing_and_counts_each_step(trial, parts, mapping):
    runs, totals = trial.count(parts, ROUNDS, mapping)
    trial.check_outcomes(runs)
    for first in range(0, len(trial.native), INPUTS):
        numbers = range(first, first + INPUTS)
        if any(map(trial.has_faulted, numbers)):
            continue
        expected = Counter(ip for number in numbers for ip, _ in trial.expected[number] * ROUNDS)
        assert {ip: totals[ip] for ip in expected} == expected, trial.listing(first)

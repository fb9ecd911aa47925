"""The counting model, fed by QEMU. The programs of both machines run on either."""

import json
import platform
import signal
import sys
from collections import Counter
from contextlib import ExitStack, closing
from functools import cache

import pytest
from pytest import approx
from support import PROGRAMS, PROJECT, build, need, need_source, output_of, python, run

import hwcount
from hwcount._util.interpreter import FREE_THREADED
from hwcount.counting.backends.base import PendingCommand
from hwcount.counting.model import emulated_feed, feeds
from hwcount.counting.model.request import DEFAULT_L1, DEFAULT_L2
from hwcount.kernel._native import ffi
from hwcount.kernel.shared.count_kinds import KINDS, MIX_KINDS, ModelSettings, Part
from hwcount.kernel.shared.ledger import STRUCTS, Ledger, Table

SOURCE = PROGRAMS / "emulated_counts.c"
HOST = platform.machine()
DP_IN_A_TURN = 7
on_both = pytest.mark.parametrize("machine", ["x86_64", "aarch64"])


def need_emulation(machine):
    if machine == "x86_64" and (machine != HOST or FREE_THREADED):
        pytest.skip("x86-64 code needs iced-x86")
    need(f"qemu-{machine}")


@pytest.fixture(scope="module")
def static(tmp_path_factory):
    """Returns a function that gives the program for a machine."""

    @cache
    def built(machine):
        need_emulation(machine)
        compiler = "gcc" if machine == HOST else f"{machine}-linux-gnu-gcc"
        output = tmp_path_factory.mktemp(machine) / "known"
        return build(SOURCE, output, "-O2", "-static", compiler=compiler)

    return built


@pytest.fixture
def emulating_all(monkeypatch):
    """Makes dynamic programs run under QEMU, as they do on aarch64."""
    need_emulation(HOST)
    monkeypatch.setattr(feeds, "why_not_translated", lambda name: "the test says so")


def stat(events, *command, **options):
    options.setdefault("environment", {})  # the C library's start reads all of it
    return hwcount.stat(list(map(str, command)), events=events.split(), source="model", **options)


def notes_of(counts):
    return " ".join(counts.notes)


@on_both
def test_a_known_loop(static, machine):
    turns = 8_000_000
    in_a_turn = {
        **{"TOT_INS": 11 if machine == "x86_64" else 12, "LD_INS": 2, "SR_INS": 1},
        **{"BR_INS": 3, "BR_CN": 2, "BR_TKN": 1.25, "BR_NTK": 0.75},
        **{"FP_INS": 4, "DP_OPS": DP_IN_A_TURN, "SP_OPS": 4, "VEC_DP": 2, "VEC_SP": 1},
    }
    counts = stat(" ".join(in_a_turn), static(machine), "mix", turns)
    assert dict(counts) == approx({name: turns * n for name, n in in_a_turn.items()}, rel=0.001)
    assert (set(counts.modelled), counts.caveats) == (set(in_a_turn), {})
    (note,) = (note for note in counts.notes if "came from QEMU" in note)
    assert ("linked statically" in note) == (machine == HOST == "x86_64")


@on_both
def test_a_sweep_misses_once_for_each_line(static, machine):
    turns, small, large = 8, (256 << 10) // 64, (4 << 20) // 64
    counts = stat("L1_LDM L1_STM L2_LDM L2_STM", static(machine), "sweep", turns)
    expected = [16 * turns * small, turns * large, small, turns * large]
    assert list(counts.values()) == approx(expected, abs=300)


@on_both
def test_the_c_librarys_memset_is_seen(static, machine):
    lines = 100_000
    counts = stat("L1_STM", static(machine), "memset", lines)
    assert (counts["L1_STM"], counts.caveats) == (approx(lines, rel=0.01), {})


def test_an_access_that_qemu_hides_is_a_caveat(static):
    counts = stat("L1_STM", static("aarch64"), "zva", 1)
    assert "L1_STM" in counts.caveats
    assert "dc zva" in notes_of(counts)


@on_both
def test_a_hand_over(static, machine):
    turns, lines = 200, 256
    counts = stat("HITM RFO L1_DCM", static(machine), "hand_over", turns)
    assert list(counts.values()) == approx([2 * turns * lines] * 3, rel=0.03)


def test_a_string_instruction_counts_once_and_accesses_each_line(static):
    turns, lines = 20_000, 64
    counts = stat("TOT_INS L1_DCA", static("x86_64"), "strings", turns)
    assert counts["TOT_INS"] < 10 * turns
    assert counts["L1_DCA"] == approx(2 * lines * turns, rel=0.01)


def test_a_gather_is_one_load_and_accesses_each_element(static):
    turns = 1_000_000
    counts = stat("LD_INS L1_DCA", static("x86_64"), "gather", turns)
    assert list(counts.values()) == approx([turns, 4 * turns], rel=0.01)


def test_an_instruction_in_two_pages_counts_once(static):
    turns = 2_000_000
    assert stat("TOT_INS", static("x86_64"), "pages", turns)["TOT_INS"] == approx(
        4 * turns, rel=0.01
    )


def test_sve_must_be_asked_for_and_has_a_fixed_length(static, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # for QEMU's core file
    turns, command = 100_000, [static("aarch64"), "sve"]
    refused = stat("DP_OPS", *command, turns)
    assert refused.status == 128 + signal.SIGILL
    assert f"set {emulated_feed.SVE_VARIABLE}=1" in notes_of(refused)
    counts = stat("DP_OPS L1_DCM", *command, turns, environment={emulated_feed.SVE_VARIABLE: "1"})
    assert counts["DP_OPS"] == 4 * turns
    # It depends on QEMU's version whether the loads are seen.
    assert (counts["L1_DCM"] < turns) == ("accesses of SVE" in notes_of(counts))


@on_both
@pytest.mark.parametrize(("mode", "shares"), [("threads", [1, 2]), ("fork", [3, 4])])
def test_each_thread_and_process_has_its_own_counts(static, machine, mode, shares):
    counts = stat("DP_OPS", static(machine), mode, 1000, per_thread=True)
    rows = counts.per_thread
    own_rows = rows[rows["thread"] != f"qemu-{machine}"]
    assert sorted(own_rows["DP_OPS"]) == [1000 * DP_IN_A_TURN * share for share in shares]
    assert set(own_rows["thread"]) == {"known"}
    assert counts["DP_OPS"] == 1000 * DP_IN_A_TURN * sum(shares)
    assert "still running" not in notes_of(counts)


@on_both
def test_only_an_exec_that_succeeds_leaves_a_part_out(static, machine):
    left = stat("DP_OPS", static(machine), "exec", 1000)
    assert (left["DP_OPS"], list(left.caveats)) == (1000 * DP_IN_A_TURN, ["DP_OPS"])
    assert "left QEMU (1 in all)" in notes_of(left)
    stayed = stat("DP_OPS", static(machine), "failed_exec", 1000)
    assert (stayed["DP_OPS"], stayed.caveats) == (2000 * DP_IN_A_TURN, {})
    assert "killed" not in notes_of(stayed)


def test_a_killed_program_loses_nothing(static):
    counts = stat("DP_OPS", static(HOST), "killed", 1000)
    assert (counts["DP_OPS"], counts.status) == (1000 * DP_IN_A_TURN, 128 + signal.SIGKILL)
    assert "was killed" in notes_of(counts)


@on_both
def test_a_program_can_pause_and_read_its_counts(static, machine):
    command = [static(machine), "pause", 1]
    _, printed = output_of(hwcount.stat, *command, events=["DP_OPS"], source="model")
    assert printed.split() == ["7", "7", "14"]


@pytest.mark.parametrize("linking", [[], ["-static"]], ids=["dynamic", "static"])
def test_regions_leave_out_hwcounts_own_work(tmp_path, emulating_all, linking):
    flags = ["-O2", "-DWITH_REGIONS", f"-I{PROJECT}/hwcount/include", *linking, "-ldl"]
    counts = stat("TOT_INS DP_OPS", build(SOURCE, tmp_path / "known", *flags), "regions", 1000)
    assert counts["DP_OPS"] == 4000 * DP_IN_A_TURN
    regions = counts.regions.set_index("region")
    assert regions.loc["mix", "DP_OPS"] == 2000 * DP_IN_A_TURN
    assert regions.loc["empty", "TOT_INS"] < 200


def records_of(ledger, table):
    return ffi.from_buffer(f"{STRUCTS[table]}[]", ledger.records(table))


@on_both
@pytest.mark.parametrize("mode", ["hand_over", "fork"])
def test_the_places_add_up_to_the_threads(static, machine, mode):
    program = str(static(machine))
    command = PendingCommand(program, [program, mode, "50"], {})
    settings = ModelSettings(Part.BRANCHES | Part.L1 | Part.L2, DEFAULT_L1, DEFAULT_L2)
    with closing(Ledger(settings, keeps_places=True)) as ledger, ExitStack() as cleanup:
        feeds.start_feed(command, ledger, cleanup)
        run(*command.argv, env=command.environment)
        threads, mappings = ledger.threads(), records_of(ledger, Table.MAPPINGS)
        instructions = records_of(ledger, Table.INSTRUCTIONS)
        events = records_of(ledger, Table.EVENTS)
    assert [thread.parent for thread in threads] == [-1, 0]
    totals = [0] * len(KINDS)
    runs_by_mapping = Counter()
    for record in instructions:
        runs_by_mapping[record.mapping] += record.runs
        for kind, count in enumerate(record.mix.counts):
            totals[kind] += count * record.runs
    for record in events:
        for kind, count in enumerate(record.counts, MIX_KINDS):
            totals[kind] += count
    assert totals == [sum(each) for each in zip(*(t.counts for t in threads), strict=True)]
    ((busiest, _),) = runs_by_mapping.most_common(1)
    assert ffi.string(mappings[busiest].text).decode().endswith(program)


@pytest.mark.slow
def test_it_agrees_with_the_translator(tmp_path, request):
    need_source("translated")
    program = build(PROJECT / "benchmarks/programs/kernels.c", tmp_path / "kernels", "-O2", "-lm")
    events = "TOT_INS LD_INS SR_INS BR_INS BR_NTK SP_OPS VEC_INS L1_DCA L1_DCM L2_DCM"
    translated = stat(events, program, "kmeans")
    request.getfixturevalue("emulating_all")
    emulated = stat(events, program, "kmeans")
    assert ["QEMU" in notes_of(counts) for counts in (translated, emulated)] == [False, True]
    assert dict(emulated) == approx(dict(translated), rel=0.002)


BLOCKS = """
import hwcount, json
results = []
for event in ("DP_OPS", "L2_DCM"):
    try:
        with hwcount.count(event, source="model") as counts:
            total = 0.5
            for _ in range(1000):
                total *= 1.001
        results.append(counts[event])
    except hwcount.Error as error:
        results.append(str(error))
print(json.dumps(results))
"""


@pytest.mark.slow
def test_a_block_inside_an_emulated_command(emulating_all):
    need_source("translated")
    command = [sys.executable, "-c", BLOCKS]
    _, printed = output_of(hwcount.stat, *command, events=["TOT_INS"], source="model")
    operations, refusal = json.loads(printed)
    assert operations == approx(1000, abs=10)
    assert "another cache" in refusal


def test_without_qemu_the_reason_names_it(static, tmp_path, monkeypatch):
    program = static("aarch64")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(hwcount.EventUnavailable, match=r"needs qemu-aarch64 .* not on PATH"):
        stat("TOT_INS", program, "mix", 1)


def test_a_program_for_a_third_machine_is_refused(static, tmp_path):
    image = bytearray(static(HOST).read_bytes())
    image[18] = 243  # RISC-V
    (program := tmp_path / "foreign").write_bytes(image)
    program.chmod(0o755)
    with pytest.raises(hwcount.EventUnavailable, match="program for x86-64 or aarch64"):
        stat("TOT_INS", program)


def test_a_free_threaded_python_refuses_x86_64_code(static, monkeypatch):
    program = static("x86_64")
    monkeypatch.setattr(emulated_feed, "FREE_THREADED", True)
    with pytest.raises(hwcount.EventUnavailable, match=r"iced-x86, .* free-threaded"):
        stat("TOT_INS", program, "mix", 1)


def test_the_decoder_of_aarch64_needs_no_iced_x86():
    code = """
        import sys, hwcount.translation.server, hwcount.translation.aarch64_mix
        print(json.dumps("iced_x86" in sys.modules))
    """
    assert python(code) is False

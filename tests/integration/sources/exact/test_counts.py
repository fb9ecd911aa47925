"""Each feed of the exact source, on programs whose counts are known."""

import signal
from zipfile import ZipFile

import pytest
from source_support import causes, on_each_feed
from support import CORPUS, LABELS, PROGRAMS, marked_lines, slow_unless

import hwcount

ROUNDS = 1000
KINDS = [
    "cold",
    "false",
    "true",
    "capacity",
    "conflict",
    "false_invalidations",
    "true_invalidations",
]
BETWEEN_PROCESSES = "false_shared_page.c"


def counted(profile):
    """Returns what the pattern's own functions did, less the few misses of their returns."""
    rows = profile.instructions.query("function in ('poke', 'poke_wide', 'peek')")
    totals = {kind: rows[kind].sum() for kind in KINDS}
    return {kind: total for kind, total in totals.items() if total > ROUNDS / 4}


@on_each_feed(
    ("name", "options", "expected"),
    [
        (
            "straddle",
            {},
            {"false": 2, "true": 2, "false_invalidations": 2, "true_invalidations": 2},
        ),
        ("stride", {"cache": "32K,8"}, {"conflict": 16}),
        ("false", {}, {"false": 2, "false_invalidations": 2}),
        ("true", {}, {"true": 2, "true_invalidations": 2}),
        ("bytes", {}, {"false": 2, "false_invalidations": 2}),
        ("third", {}, {"false": 2, "true": 1, "false_invalidations": 2}),
        ("next line", {}, {}),
        ("next line", {"line_size": 128}, {"false": 2, "false_invalidations": 2}),
    ],
    emulated_in_ci=2,
)
def test_counts(exactly, name, options, expected):
    found = counted(exactly(PROGRAMS / "patterns.c", name, ROUNDS, symbols_only=True, **options))
    assert found == {
        key: pytest.approx(count * ROUNDS, rel=0.01) for key, count in expected.items()
    }


@on_each_feed(("name", "count"), [("second word", 5000), ("word by word", 1000)], emulated_in_ci=0)
def test_bytes_that_were_used_only_by_hits_are_no_false_sharing(exactly, name, count):
    profile = exactly(PROGRAMS / "unseen_hits.c", name, symbols_only=True)
    assert counted(profile).keys() <= {"cold", "true", "true_invalidations"}
    assert counted(profile)["true_invalidations"] == pytest.approx(count, rel=0.01)
    kinds = {finding.kind for finding in profile.findings if finding.object.name == "records"}
    if name == "word by word":
        # With no types, the words inside its busy barrier may count as false sharing of their own.
        assert kinds == {"true"}
    else:
        assert kinds <= {"true"} and profile.verdict != "false_sharing"


@on_each_feed(emulated_in_ci=0)
def test_sweep(exactly):
    lines = (1 << 20) // 64
    profile = exactly(PROGRAMS / "patterns.c", "sweep", 3, cache="32K,8")
    assert counted(profile) == pytest.approx({"cold": lines, "capacity": 2 * lines}, rel=0.01)
    assert 3 * 8 * lines in set(profile.instructions.accesses)
    assert profile.verdict == "inconclusive"
    assert exactly(PROGRAMS / "patterns.c", "sweep", 1).instructions.capacity.isna().all()


@on_each_feed(emulated_in_ci=0)
def test_a_hundred_threads(exactly):
    profile = exactly(PROGRAMS / "patterns.c", "many", 200, symbols_only=True)
    # Each finds its own byte written by one of the twelve others that use it.
    expected = {"true": 100 * 200, "false_invalidations": 100 * 200}
    assert counted(profile) == pytest.approx(expected, rel=0.011)
    assert profile.thread_matrix.shape == (100, 100)


@on_each_feed(emulated_in_ci=1)
def test_report_matrix_and_recording(exactly, tmp_path):
    profile = exactly(PROGRAMS / "patterns.c", "false", ROUNDS)
    document = profile.to_dict()
    finding = next(f for f in profile.findings if f.object.name == "data")
    assert {(a.field, a.function, a.op) for a in finding.accesses} == {
        (f"data[{n}]", "poke", "write") for n in (0, 8)
    }
    assert (document["unit"], document["coverage"]) == ("misses", None)
    assert document["total"] == sum(
        profile.instructions[kind].sum() for kind in ("cold", "false", "true")
    )
    assert profile.contention_rate > 0
    matrix = profile.thread_matrix.to_numpy()
    assert min(matrix[0, 1], matrix[1, 0]) >= 0.99 * ROUNDS
    profile.save(tmp_path / "run.hwc")
    assert hwcount.load(tmp_path / "run.hwc").to_dict() == document
    with pytest.raises(hwcount.UsageError, match="lines of 64 bytes"):
        hwcount.load(tmp_path / "run.hwc", line_size=128)


@on_each_feed(("name", "status"), [("crash", 128 + signal.SIGSEGV), ("exit", 3)], emulated_in_ci=1)
def test_a_sudden_end_keeps_the_counts(exactly, name, status, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    profile = exactly(PROGRAMS / "patterns.c", name, ROUNDS)
    assert profile.status == status
    assert counted(profile)["false"] == pytest.approx(2 * ROUNDS, rel=0.01)
    assert profile.samples.query("object == 'data'").writes.sum() == pytest.approx(
        2 * ROUNDS, abs=2
    )


def corpus_cases():
    """CI compiles every sixth program, translates as many, and emulates two others."""
    cases = []
    for index, name in enumerate(LABELS):
        cases.append(slow_unless(index % 6 == 0, "compiled", name))
        cases.append(slow_unless(index % 6 == 4, "translated", name))
        cases.append(slow_unless(index % 18 == 9, "emulated", name))
    return cases


@pytest.mark.sampling
@pytest.mark.parametrize(("feed", "name"), corpus_cases())
def test_corpus(exactly, feed, name, monkeypatch):
    label = LABELS[name]
    # Clean takes company in a quarter of the slots, so that run must outlast any brief loss of a
    # CPU to another process. A finding takes only a moment of company.
    monkeypatch.setenv("CORPUS_SECONDS", "0.5" if label["verdict"] == "clean" else "0.2")
    profile = exactly(CORPUS / name, flags=tuple(label.get("flags", [])))
    if name == BETWEEN_PROCESSES:
        assert (profile.verdict, causes(profile)) == ("inconclusive", ["shared_memory"]), profile
        return
    assert (profile.status, profile.verdict) == (0, label["verdict"]), profile
    for top in profile.findings[:1]:
        expected_name = label.get("name-O2", label.get("name"))
        if feed == "emulated" and label["storage"] == "stack":
            expected_name = "stack of a thread"  # QEMU maps the first thread's like any other
        assert (top.object.storage, top.object.name) == (label["storage"], expected_name)
        if label["storage"] == "heap":
            line = int(top.object.allocated_at.rpartition(":")[2])
            assert line in marked_lines(CORPUS / name, "allocated")


@on_each_feed(emulated_in_ci=0)
def test_a_full_arena_is_a_doubt_and_the_program_runs_on(exactly, monkeypatch):
    monkeypatch.setattr("hwcount.kernel.shared.arena._MAX_BYTES", 16 << 20)
    profile = exactly(PROGRAMS / "hungry.c", "pages")
    assert (profile.status, profile.verdict) == (0, "inconclusive")
    assert causes(profile) == ["dropped"]
    assert "16 MiB" in profile.notes[0] and "ulimit -f" in profile.notes[0]


@on_each_feed(emulated_in_ci=0)
def test_a_buffer_that_is_handed_over_is_no_finding(exactly):
    profile = exactly(PROGRAMS / "hand_over.c")
    assert profile.instructions["false"].sum() >= 20_000 and not profile.findings
    assert any("handed over" in note for note in profile.notes)


def in_sweep(profile):
    return [f for f in profile.findings if f.accesses[0].function == "sweep"]


@on_each_feed(
    ("words", "lines", "rounds", "kind"),
    [
        ([], 1, 1500, "false"),
        (["true"], 1, 1500, "true"),
        (["heap"], 200, 10, "false"),
        ([], 2000, 5, "false"),
    ],
    emulated_in_ci=0,
)
def test_a_table_that_is_handed_over_hides_no_hot_lines(exactly, words, lines, rounds, kind):
    profile = exactly(PROGRAMS / "beside_a_table.c", *words, lines, rounds)
    (finding,) = in_sweep(profile)
    assert (finding.kind, finding.object.storage) == (kind, "heap" if "heap" in words else "global")
    # Each thread's first miss on a line is cold, and its next two could be a hand-over.
    assert finding.count == 2 * lines * (rounds - 3)
    assert finding.cache_line_count <= lines
    assert any("handed over" in note for note in profile.notes)


@on_each_feed(("lines", "expected"), [(0, []), (1, [("false", 1)])], emulated_in_ci=0)
def test_a_recording_that_marks_no_repeats_is_judged_by_line(exactly, lines, expected, tmp_path):
    exactly(PROGRAMS / "beside_a_table.c", lines, 1500).save(tmp_path / "new.hwc")
    with ZipFile(tmp_path / "new.hwc") as new, ZipFile(tmp_path / "old.hwc", "w") as old:
        for member in new.infolist():
            if member.filename != "tallies/repeated":
                old.writestr(member, new.read(member))
    findings = in_sweep(hwcount.load(tmp_path / "old.hwc"))
    assert [(f.kind, f.cache_line_count) for f in findings] == expected

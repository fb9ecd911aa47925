"""Who called the contended code, from every source that can know."""

import json
from collections import Counter
from functools import cache

import pytest
from html_text import ParsedHtml
from source_support import without_system_debug_files  # noqa: F401
from support import PROGRAMS, cli_in_process, need, program_for, python, run, slow_unless

import hwcount

SOURCE = PROGRAMS / "call_paths.c"
ROUNDS = {"timer": 40_000, "signal": 150_000, "translated": 5000, "compiled": 5000}
SOURCES = [slow_unless(name != "compiled", name) for name in ROUNDS]
pytestmark = pytest.mark.sampling


@pytest.fixture(scope="module")
def profile_of(tmp_path_factory):
    @cache
    def measure(source, mode):
        program = program_for(source, SOURCE, tmp_path_factory.mktemp(source))
        return hwcount.sharing([program, mode, str(ROUNDS[source])], source=source)

    return measure


def functions(stack):
    return [frame.function for frame in stack.frames if not frame.library]


@pytest.mark.parametrize("source", SOURCES)
def test_paths_have_their_parts(profile_of, source):
    profile = profile_of(source, "deep")
    finding = profile.findings[0]
    parts = Counter()
    for stack in finding.stacks:
        if not stack.truncated:
            parts[tuple(functions(stack))] += stack.share
    outer = ("work", *["descend"] * 21, "worker")
    assert parts["bump", "record", "relay", "often", *outer] == pytest.approx(0.75, abs=0.13)
    assert parts["bump", "record", "relay", "seldom", *outer] == pytest.approx(0.25, abs=0.13)
    assert sum(stack.count for stack in finding.stacks) == finding.count
    assert {"left", "right;<b>"} <= set(profile.thread_names.values())


@pytest.mark.parametrize("source", [slow_unless(name == "timer", name) for name in ROUNDS])
def test_a_stack_beyond_the_copy_is_cut_short(profile_of, source):
    profile = profile_of(source, "large")
    stacks = profile.findings[0].stacks
    assert all(stack.truncated for stack in stacks)
    assert functions(stacks[0]) == ["bump", "record", "relay", "often", "work", "hoard"]
    assert "(cut short)" in " ".join(profile.to_text().split())
    assert "left;[cut short];hoard;work;often;" in profile.to_folded()


def test_a_realigned_frame_is_passed(profile_of):
    stack = profile_of("timer", "realigned").findings[0].stacks[0]
    assert (functions(stack)[-3:], stack.truncated) == (["work", "realign", "worker"], False)


def test_every_report_of_a_saved_run_has_them(profile_of, folder):
    profile = profile_of("timer", "deep")
    profile.save("run.hwc")
    flags = ["--by=caller", "--json=run.json", "--folded=run.folded", "--html=run.html"]
    assert "relay" in cli_in_process("report", "run.hwc", *flags).stdout
    report = json.loads((folder / "run.json").read_text())
    assert report["findings"][0]["stacks"][0]["frames"][3]["function"] == "often"
    assert "left" in report["thread_names"].values()

    rows = report["by"]["rows"]
    assert sum(row["samples"] for row in rows) == profile.total
    calls = {(row["function"], row["inlined_into"], row["caller"]) for row in rows}
    assert {("bump", "record", "relay"), ("compute", None, "work")} <= calls

    folded = dict(line.rsplit(" ", 1) for line in (folder / "run.folded").read_text().splitlines())
    assert sum(map(int, folded.values())) == profile.total
    assert {"left", "right,<b>"} <= {path.partition(";")[0] for path in folded}
    assert any(path.endswith("descend;work;compute") for path in folded)  # it has no access
    assert any(path.endswith("seldom;relay;record;bump;[false sharing]") for path in folded)

    page = ParsedHtml((folder / "run.html").read_text())
    for text in (profile.to_text(400), "".join(page.texts)):
        assert "<- relay at call_paths.c:" in text and "<- seldom at" in text
        assert "right;<b>" in text


def test_a_job_adds_its_ranks_paths(profile_of, folder):
    profile = profile_of("timer", "deep")
    for name in ("0.hwc", "1.hwc"):
        profile.save(name)
    job = hwcount.merge(["0.hwc", "1.hwc"])
    own, merged = profile.findings[0].stacks[0], job.findings[0].stacks[0]
    assert (merged.count, merged.share) == (2 * own.count, pytest.approx(own.share))
    assert sum(int(line.split()[-1]) for line in job.to_folded().splitlines()) == job.total


def test_go_needs_no_frame_pointer_in_a_leaf(folder):
    (folder / "main.go").write_text("""package main
        var cell uint64
        //go:noinline
        func leaf() { for i := uint64(0); i < 1000; i++ { cell = cell*31 + i } }
        //go:noinline
        func middle() { leaf(); leaf() }
        func main() { for i := 0; i < 50000; i++ { middle() } }
    """)
    run(need("go"), "build", "-o", "program", "main.go")
    paths = hwcount.sharing(["./program"]).to_folded().splitlines()
    in_leaf = [path for path in paths if "main.leaf " in path]
    assert in_leaf and all("runtime.main;main.main;main.middle;main.leaf" in p for p in in_leaf)
    assert not any("cut short" in path for path in in_leaf)


def test_a_block_knows_python_s_names_for_threads():
    names = python("""
        import threading, time
        def spin():
            while time.thread_time() < 0.1: sum(range(10_000))
        with hwcount.sharing() as profile:
            thread = threading.Thread(target=spin, name="loader")
            thread.start(); thread.join()
        print(json.dumps(list(profile.by("thread")["name"])))
    """)
    assert "loader" in names

"""Recordings from each version of the format. They are never made again: every release must open
them. Those of the hardware sources came from made-up perf.data files."""

import json
import zipfile

import pytest
from support import TESTS, cli_in_process

import hwcount

FOLDER = TESTS / "recordings/1"
# The total, the rows of `samples` and of `instructions`, and facts that only that source has.
CONTENTS = {
    "timer": (1174, 1174, 2, {}),
    "signal": (391, 391, 1, {}),
    "compiled": (1_281_872, 308, 15, {"accesses": 4_000_026, "false": 1_281_859, "conflict": 0}),
    "emulated": (1_334_560, 1949, 5655, {"accesses": 4_111_344, "cold": 3362, "conflict": None}),
    "pebs": (600, 600, 1, {"loads": 279, "hitm_local": 279, "latency": 100}),
    "ibs": (600, 600, 1, {"stores": 321, "hitm_local": None}),
    "spe": (600, 600, 1, {"peer_local": 300, "latency": 200}),
}


@pytest.mark.parametrize("source", CONTENTS)
def test_opens_whole(source, tmp_path):
    profile, (*sizes, facts) = hwcount.load(FOLDER / f"{source}.hwc"), CONTENTS[source]
    document = profile.to_dict()
    assert (profile.source, profile.verdict) == (source, "false_sharing")
    assert [profile.total, len(profile.samples), len(profile.instructions)] == sizes
    assert (document["misses"] or document["memory"]).items() >= facts.items()
    assert len(profile.timeline) and profile.thread_matrix.to_numpy().any()
    assert "False sharing" in profile.to_html()
    profile.save(tmp_path / "again.hwc")
    assert hwcount.load(tmp_path / "again.hwc").to_dict() == document


@pytest.mark.parametrize("source", ["timer", "signal", "compiled", "emulated"])
def test_keeps_names_source_code_and_regions(source):
    profile = hwcount.load(FOLDER / f"{source}.hwc")
    (finding,) = profile.filter(region="count").findings
    assert finding.object.allocated_at == "/src/tally.c:20"
    assert {(a.field, a.function, a.line) for a in finding.accesses} == {
        ("own->hits", "worker", 14)
    }
    assert "__atomic_fetch_add(&own->hits" in profile.annotate()
    assert ("call" if source == "compiled" else "lock") in profile.annotate()


@pytest.mark.parametrize(
    ("note", "cause"),
    [
        ("Later samples were dropped: No space left on device. Set TMPDIR.", "dropped"),
        ("perf.data is truncated or damaged; this is the part that is whole.", "dropped"),
        ("Programs that it started left the emulator, and were not seen: 2.", "unseen_code"),
        ("The signal source cannot reach this program: it is static.", "unseen_code"),
        ("Heap blocks have no allocation site, because it is static.", None),
    ],
)
def test_a_note_of_missing_evidence_becomes_a_doubt(note, cause, tmp_path):
    path = tmp_path / "noted.hwc"
    with zipfile.ZipFile(FOLDER / "timer.hwc") as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name == "catalogue.json":
                catalogue = json.loads(content)
                catalogue["run"]["notes"] = [note]
                content = json.dumps(catalogue)
            new.writestr(name, content)
    profile = hwcount.load(path)
    assert [doubt.cause for doubt in profile.doubts] == ([cause] if cause else [])
    assert profile.notes.count(note) == 1


def test_keeps_what_a_fix_is_worth():
    assert 2.4 < hwcount.load(FOLDER / "timer.hwc").findings[0].speedup.estimate < 2.9


def test_counts():
    counts = hwcount.load(FOLDER / "counts.hwc")
    assert dict(counts) == {"TASK_CLOCK": 47_975_796, "PAGE_FAULTS": 70, "L1_DCM": None}
    assert "no hardware PMU" in counts.missing["L1_DCM"] and len(counts.per_thread) == 3
    assert "39,040,000" in cli_in_process("report", FOLDER / "counts.hwc").stdout

"""Baselines: what they accept, how they are written, and what a bad one is told."""

import json
from dataclasses import replace

import pytest
from support import cli_in_process
from synthetic_diffs import contended, run_with
from synthetic_jobs import job_of

import hwcount
from hwcount.analysis.compare.acceptance import accepting_entry
from hwcount.analysis.results import Identity
from hwcount.data.baseline import Entry

REFERENCES = '[[accepted]]\nid = "app:refs"\nreason = "It is shared on purpose."\n'


@pytest.fixture
def baseline(folder):
    run_with({"refs": 400}, truly={"refs"}).save("old.hwc")
    run_with({"refs": 400, "hits": 400}, truly={"refs", "hits"}).save("new.hwc")
    return folder / "base.toml"


def report(*arguments):
    return cli_in_process("report", *arguments)


def test_only_what_is_new_fails(baseline):
    assert report("old.hwc", "--fail-on=true", "--write-baseline", baseline).returncode == 1
    result = report("old.hwc", "--fail-on=true,inconclusive", "--baseline", baseline)
    assert result.returncode == 0 and "True sharing (accepted)" in result.stdout
    result = report("new.hwc", "--fail-on=true", "--baseline", baseline, "--json=-")
    findings = {one["id"]: one["accepted"] for one in json.loads(result.stdout)["findings"]}
    assert (result.returncode, findings) == (1, {"app:refs": True, "app:hits": False})


def test_the_verdict_stays_and_unmatched_entries_are_listed(baseline):
    baseline.write_text(f'{REFERENCES}[[accepted]]\nid = "app:gone"')
    profile = hwcount.load("old.hwc", baseline=baseline)
    assert (profile.verdict, profile.baseline.verdict) == ("true_sharing", "clean")
    assert profile.baseline.unmatched == ["app:gone"] and "app:gone" in profile.to_text()
    assert profile.filter(function="work").findings[0].accepted_reason == "It is shared on purpose."


def test_accepting_true_sharing_does_not_accept_false(baseline):
    hwcount.load("old.hwc").write_baseline(baseline)
    run_with({"refs": 400}).save("false.hwc")
    result = report("false.hwc", "--fail-on=false", "--baseline", baseline)
    assert result.returncode == 1 and "accepts only true sharing" in result.stdout


def test_doubts_still_fail_when_all_is_accepted(baseline):
    baseline.write_text(REFERENCES)
    run_with({"refs": 50}, samples=60).save("short.hwc")
    assert report("short.hwc", "--fail-on=inconclusive", "--baseline", baseline).returncode == 1


def test_an_entry_matches_the_id_that_another_run_gave():
    (finding,) = run_with({"queue": 400}).findings
    finding = replace(finding, identity=Identity("app", "queue", frozenset({"queue.lock"})))
    ids = ("app:queue", "app:queue.lock", "app:queue.head", "lib:queue")
    assert [bool(accepting_entry([Entry(one)], finding)) for one in ids] == [
        True,
        True,
        False,
        False,
    ]


def test_a_job_is_judged_as_a_whole(baseline, folder):
    baseline.write_text(f'{REFERENCES}[[accepted]]\nid = "app:hits"')
    job = job_of(folder, [contended({"refs": 400}), contended({"hits": 400})], baseline=baseline)
    assert (job.baseline.verdict, job.baseline.unmatched) == ("clean", [])
    assert not any("base.toml" in note for note in job.notes)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_writing_keeps_what_people_wrote(baseline, newline):
    text = f'# Ours.\n{REFERENCES}[[accepted]]\nid = "app:gone"  # é'.replace("\n", newline)
    baseline.write_bytes(text.encode("utf-8-sig"))
    profile = hwcount.load("new.hwc")
    assert (profile.write_baseline(baseline), profile.write_baseline(baseline)) == (
        ["app:hits"],
        [],
    )
    written = baseline.read_bytes().decode("utf-8-sig")
    assert written.startswith(text) and written.count("\n") == written.count(newline)
    assert hwcount.load("new.hwc", baseline=baseline).baseline.verdict == "clean"


def test_any_name_survives_the_file(baseline):
    run_with({'a"b\\c\n\x7fé😀': 400}).save("odd.hwc")
    hwcount.load("odd.hwc").write_baseline(baseline)
    assert hwcount.load("odd.hwc", baseline=baseline).findings[0].accepted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{REFERENCES}\n[[accepted]]\nid = app:x\n", "line 6"),
        (f'{REFERENCES}reason = "again"', "line 4"),
        (f'{REFERENCES}[[accepted]]\nid = "app:x', "line 5"),
        (f'{REFERENCES}[[accepted]]\nid = "app:x"\nreasn = "x"', "line 6: 'reasn' is not a key"),
        (f'{REFERENCES}\n[[accepted]]\nreason = "x"', "line 5: this entry has no id"),
        (f"{REFERENCES}[[accepted]]\nid = 7", "line 5: the id must be text"),
        (f'{REFERENCES}[[accepted]]\nid = "refs"', "line 5: 'refs' is not an id"),
        (f'{REFERENCES}kind = "any"', "line 4: the kind must be"),
        (f'{REFERENCES}[[acepted]]\nid = "app:x"', "line 4: 'acepted' has no place"),
        ('\n[accepted]\nid = "app:x"', "line 2: this is not an entry"),
        ("\n# caf\udce9", "line 2: this is not UTF-8"),
        ("#" * (2 << 20), "larger than a baseline may be"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_named_with_its_line_and_kept(folder, text, message):
    content = text.encode(errors="surrogateescape")
    (folder / "base.toml").write_bytes(content)
    for option in ("--baseline", "--write-baseline"):
        result = cli_in_process("sharing", option, "base.toml", "--", "touch", "ran")
        assert (
            result.returncode == 125 and "base.toml" in result.stderr and message in result.stderr
        )
    assert (folder / "base.toml").read_bytes() == content and not (folder / "ran").exists()


def test_no_output_replaces_a_baseline(baseline, folder):
    hwcount.load("old.hwc").write_baseline("accepted")
    assert report("old.hwc", "--json=accepted").returncode == 2
    assert report("old.hwc", "--write-baseline=new.hwc").returncode == 2
    assert "cannot read the baseline" in report("old.hwc", "--baseline=absent").stderr

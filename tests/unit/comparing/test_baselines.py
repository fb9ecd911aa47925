"""Baselines: what they accept, how they are written, and what a bad one is told."""

import json

import pytest
from support import cli_in_process
from synthetic import analysed, with_catalogue
from synthetic_diffs import contended, record_run, run_with
from synthetic_jobs import job_of

import hwcount
from hwcount.analysis.compare.acceptance import with_baseline
from hwcount.data.baseline import Baseline, Entry
from hwcount.data.objects import DataObject
from hwcount.data.types import Declaration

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


def is_accepted(profile, *entries):
    summary = with_baseline(profile._summary, Baseline("base.toml", entries))
    return [finding.accepted for finding in summary.findings]


@pytest.mark.parametrize(
    ("entry", "added", "accepted"),
    [
        (Entry("app:app.known"), 15, True),  # another run may not have seen so small a field
        (Entry("app:app.known"), 300, False),
        (Entry("app:app"), 300, True),
        (Entry("app:app", fields=("app.known",)), 300, False),
        (Entry("app:app.added"), 15, False),
        (Entry("lib:app"), 0, False),
    ],
)
def test_which_fields_an_entry_accepts(entry, added, accepted):
    assert is_accepted(record_run({"known": 500, "added": added}), entry) == [accepted]


def test_a_written_entry_lists_its_fields(baseline):
    record_run({"head": 300, "tail": 300, "hits": 0}).write_baseline(baseline)
    record_run({"head": 200, "tail": 200, "hits": 300}).save("more.hwc")
    profile = hwcount.load("more.hwc", baseline=baseline)
    assert not profile.findings[0].accepted and "does not list app.hits" in profile.notes[-1]


def test_a_name_that_two_variables_have_accepts_neither():
    made = contended({"a": 400, "b": 400})
    objects = [
        DataObject("global", "count", False, declared=Declaration("count", file, 1, False))
        for file in ("a.c", "b.c")
    ]
    profile = analysed(with_catalogue(made, objects=[*objects, made.catalogue.objects[-1]]))
    assert is_accepted(profile, Entry("app:count")) == [False, False]
    assert sorted(is_accepted(profile, Entry("app:count@a.c"))) == [False, True]


def test_one_command_can_make_and_use_a_baseline(baseline):
    options = ("--baseline", baseline, "--write-baseline", baseline, "--fail-on=true")
    assert [report("old.hwc", *options).returncode for _ in range(2)] == [1, 0]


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
        (f'{REFERENCES}fields = "refs"', "line 4: the fields must be a list"),
        ("#" * (2 << 20), "larger than a baseline may be"),
    ],
    ids=range(13),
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

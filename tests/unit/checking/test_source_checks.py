"""How `hwcount doctor --check` judges a source's verdicts."""

import errno
from types import SimpleNamespace

import pytest

import hwcount
from hwcount.checking import sources
from hwcount.kernel import known_work


def pretend_source(monkeypatch, verdict, name=known_work.SHARED_OBJECT, status=0, total=900):
    findings = [SimpleNamespace(object=SimpleNamespace(name=name), share=0.4)]
    profile = SimpleNamespace(
        verdict=verdict,
        source="pebs",
        status=status,
        total=total,
        lost=0,
        findings=findings,
        coverage=1,
        notes=["A note."],
        doubts=[],
        to_dict=lambda: {"memory": {}, "seconds": 1, "share_of": "cpu_time"},
    )
    monkeypatch.setattr(hwcount, "sharing", lambda *words, **options: profile)
    monkeypatch.setattr(sources, "choose_source", lambda request: None)
    monkeypatch.setattr(sources, "pair_of_cpus", lambda: (0, 1))


@pytest.mark.parametrize(
    ("verdict", "changes", "outcomes"),
    [
        ("clean", {}, ["disagrees", "agrees"]),
        ("false_sharing", {}, ["agrees", "disagrees"]),
        ("false_sharing", {"name": "another"}, ["disagrees"] * 2),
        ("inconclusive", {}, ["inconclusive"] * 2),
        ("inconclusive", {"total": 0}, ["disagrees"] * 2),
        ("clean", {"status": errno.EBUSY}, ["inconclusive", "agrees"]),
        ("clean", {"status": 1}, ["inconclusive"] * 2),
    ],
)
def test_a_source_is_held_to_both_twins(monkeypatch, verdict, changes, outcomes):
    pretend_source(monkeypatch, verdict, **changes)
    packed, padded, harmless = (check.outcome for check in sources.check_source("hardware"))
    assert [packed, padded] == outcomes and harmless == padded


def test_the_top_findings_share_is_kept(monkeypatch):
    pretend_source(monkeypatch, "false_sharing")
    check = next(sources.check_source("hardware"))
    assert (check.share, check.share_of) == (0.4, "cpu_time")


def test_the_compiled_source_is_not_tried_without_a_compiler(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setattr(sources, "pair_of_cpus", lambda: (0, 1))
    for check in sources.check_source("compiled"):
        assert (check.outcome, "C compiler" in check.reason) == ("not_tried", True)

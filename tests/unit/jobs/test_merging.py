"""Merging the recordings of several ranks."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from synthetic import analysed, own_line, own_slot, recording

import hwcount
from hwcount.cli import main


@pytest.fixture
def save_ranks(tmp_path):
    """Saves a rank for each behaviour, each with its data at another address."""

    def save(*behaviours, **options):
        files = []
        for rank, behaviour in enumerate(behaviours):
            made = recording(behaviour, rank=rank, host=f"node{rank}", **options)
            shift = 4096 * rank
            accesses = replace(made.accesses, address=made.accesses.address + shift)
            blocks = replace(made.blocks, address=made.blocks.address + shift)
            files.append(tmp_path / f"{rank}.hwc")
            analysed(replace(made, accesses=accesses, blocks=blocks)).save(files[-1])
        return files

    return save


def test_merged_by_object_and_line(save_ranks):
    job = hwcount.merge(save_ranks(own_line, own_slot, own_slot, own_line))
    (finding,) = job.findings
    (spread,) = job.spread
    assert finding.share == pytest.approx(0.5, abs=0.01)
    assert sorted(access.field for access in finding.accesses) == ["data+0x0", "data+0x8"]
    assert (spread.ranks, spread.min) == (4, 0)
    assert job.worst.rank in (1, 2)
    assert job.instructions[["samples", "false"]].to_numpy().tolist() == [[8000, finding.count]]
    assert job.by("line")[["samples", "threads"]].to_numpy().tolist() == [[8000, 8]]
    assert re.search(r"share of finding 1 +4 +0.0% +\d+.\d% +\d+.\d% +[12]", job.to_text())


def test_bad_files_are_named_and_the_rest_kept(save_ranks, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    _, truncated, _ = save_ranks(own_slot, own_slot, own_slot)
    truncated.write_bytes(truncated.read_bytes()[:500])
    hwcount.stat(["true"]).save("counts.hwc")
    files = ["0.hwc", "1.hwc", "2.hwc", "counts.hwc", "absent.hwc"]
    assert main(["report", *files, "--json", "job.json", "--html", "job.html", "--annotate"]) == 2
    document = json.loads((tmp_path / "job.json").read_text())
    assert (document["verdict"], document["total"]) == ("false_sharing", 4000)
    assert len(document["unreadable"]) == 3
    printed = "".join(capsys.readouterr())
    assert all(name in printed for name in ("1.hwc", "counts.hwc", "absent"))
    assert "Verdicts of the 2 ranks" in (tmp_path / "job.html").read_text()


def test_clean_needs_every_rank(save_ranks, tmp_path):
    assert hwcount.merge(save_ranks(own_line, own_line)).verdict == "clean"
    assert hwcount.merge([*save_ranks(own_line), tmp_path / "absent"]).verdict == "inconclusive"
    analysed(recording(own_line, samples=20, rank=7)).save(tmp_path / "short.hwc")
    job = hwcount.merge([*save_ranks(own_line), tmp_path / "short.hwc"])
    assert job.verdict == "inconclusive"
    assert job.notes[0].startswith("Rank 7: The run is too short")
    with pytest.raises(hwcount.RecordingError, match="no recording to merge"):
        hwcount.merge([tmp_path / "absent", tmp_path])


def test_a_count_that_a_rank_lacks_is_missing(tmp_path, capsys):
    hwcount.stat(["true"], events=["PAGE_FAULTS", "TASK_CLOCK"]).save(tmp_path / "a")
    hwcount.stat(["true"], events="PAGE_FAULTS").save(tmp_path / "b")
    job = hwcount.merge([tmp_path / "a", tmp_path / "b"])
    assert (job["TASK_CLOCK"], job.spread["TASK_CLOCK"].ranks) == (None, 1)
    assert job.missing["TASK_CLOCK"].startswith("Rank 1 did not count it")
    main(["report", str(tmp_path / "a"), "--by", "line"])
    assert "not kept by line" in capsys.readouterr().err
    main(["report", str(tmp_path / "a"), "--annotate"])
    assert "has counts" in capsys.readouterr().err


def test_a_doubtful_rank_with_a_minor_finding_is_not_clean(save_ranks):
    def half_of_the_time(thread, times, random):
        return np.where(random.random(len(times)) < 0.5, 8 * thread, 64 + 64 * thread)

    files = save_ranks(half_of_the_time, half_of_the_time, samples=90)
    job = hwcount.merge(files, min_share=0.9)
    assert job.verdict == "inconclusive"
    assert "too short" in job.notes[0]
    assert hwcount.merge(files).verdict == "false_sharing"

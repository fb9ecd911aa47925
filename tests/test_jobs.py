"""Jobs of several ranks."""

import json
import os
import re
from dataclasses import replace

import numpy as np
import pytest
from support import PROGRAMS, cli, marked_lines, need
from synthetic import analysed, own_slot, recording

import hwcount
from hwcount.include import build_flags


@pytest.fixture
def launch(compiled, tmp_path):
    program = compiled(PROGRAMS / "job.c", "-O2", *build_flags(), compiler="mpicc")
    mpirun = [need("mpirun"), "-n", "2", "--oversubscribe", "--bind-to", "none"]
    mpirun += ["--mca", "btl", "self,vader", "--mca", "pml", "ob1"]
    mpirun += ["--allow-run-as-root"] * (os.geteuid() == 0)

    def run_job(*words):
        outputs = ("-o", "run.%r.hwc", "--json=%r.json")
        result = cli(*words, *outputs, "--", program, wrapper=mpirun, cwd=tmp_path)
        assert (tmp_path / "1.json").exists()
        assert result.returncode == 0, result.stderr
        files = sorted(tmp_path.glob("run.*.hwc"))
        return json.loads(cli("report", *files, "--json=-").stdout)

    return run_job


@pytest.mark.sampling
def test_sharing_under_mpirun(launch):
    document, source = launch("sharing"), PROGRAMS / "job.c"
    assert [(r["rank"], r["verdict"] == "false_sharing") for r in document["ranks"]] == [
        (0, False),
        (1, True),
    ]
    top = document["findings"][0]
    assert top["object"]["allocated_at"] == f"{source}:{min(marked_lines(source, 'allocated'))}"
    assert top["spread"]["max_rank"] == 1
    assert top["spread"]["max"] > top["share"] > 0


@pytest.mark.sampling
def test_stat_under_mpirun(launch):
    document = launch("stat", "-e", "PAGE_FAULTS")
    each = [rank["values"]["PAGE_FAULTS"] for rank in document["ranks"]]
    assert document["events"][0]["value"] == sum(each)
    assert document["spread"]["PAGE_FAULTS"]["max"] == max(each)
    assert [(row["region"], row["calls"]) for row in document["regions"]] == [("add", 2)]
    assert document["spread"]["add: seconds"]["ranks"] == 2


@pytest.fixture
def ranks(tmp_path):
    """Saves a rank for each behaviour, each with its data at another address."""

    def save(*behaviours, **options):
        for rank, behaviour in enumerate(behaviours):
            made = recording(behaviour, rank=rank, host=f"node{rank}", **options)
            shift = 4096 * rank
            accesses = replace(made.accesses, address=made.accesses.address + shift)
            blocks = replace(made.blocks, address=made.blocks.address + shift)
            analysed(replace(made, accesses=accesses, blocks=blocks)).save(tmp_path / f"{rank}.hwc")
        return [tmp_path / f"{rank}.hwc" for rank in range(len(behaviours))]

    return save


def padded(thread, times, random):
    return 64 * thread


def test_merged_by_object_and_line(ranks):
    job = hwcount.merge(ranks(padded, own_slot, own_slot, padded))
    ((finding,), (spread,)) = job.findings, job.spread
    assert finding.share == pytest.approx(0.5, abs=0.01)
    assert sorted(access.field for access in finding.accesses) == ["data+0x0", "data+0x8"]
    assert (spread.ranks, spread.min, job.worst.rank in (1, 2)) == (4, 0, True)
    assert job.instructions[["samples", "false"]].to_numpy().tolist() == [[8000, finding.count]]
    assert job.by("line")[["samples", "threads"]].to_numpy().tolist() == [[8000, 8]]
    assert re.search(r"share of finding 1 +4 +0.0% +\d+.\d% +\d+.\d% +[12]", job.to_text())


def test_bad_files_are_named_and_the_rest_kept(ranks, tmp_path):
    files = ranks(own_slot, own_slot, own_slot)
    files[1].write_bytes(files[1].read_bytes()[:500])
    hwcount.stat(["true"]).save(counts := tmp_path / "counts.hwc")
    words = ("--json", tmp_path / "job.json", "--html", tmp_path / "job.html", "--annotate")
    result = cli("report", *files, counts, tmp_path / "absent.hwc", *words)
    document = json.loads((tmp_path / "job.json").read_text())
    assert (result.returncode, document["verdict"], document["total"]) == (2, "false_sharing", 4000)
    assert len(document["unreadable"]) == 3
    assert all(name in result.stdout + result.stderr for name in ("1.hwc", "counts.hwc", "absent"))
    assert "the worst of 2" in (tmp_path / "job.html").read_text()


def test_clean_needs_every_rank(ranks, tmp_path):
    assert hwcount.merge(ranks(padded, padded)).verdict == "clean"
    assert hwcount.merge([*ranks(padded), tmp_path / "absent"]).verdict == "inconclusive"
    analysed(recording(padded, samples=20, rank=7)).save(short := tmp_path / "short.hwc")
    job = hwcount.merge([*ranks(padded), short])
    assert job.verdict == "inconclusive"
    assert job.notes[0].startswith("Rank 7: The run is too short")
    with pytest.raises(hwcount.RecordingError, match="no recording to merge"):
        hwcount.merge([tmp_path / "absent", tmp_path])


def test_a_count_that_a_rank_lacks_is_missing(tmp_path):
    hwcount.stat(["true"], events=["PAGE_FAULTS", "TASK_CLOCK"]).save(tmp_path / "a")
    hwcount.stat(["true"], events="PAGE_FAULTS").save(tmp_path / "b")
    job = hwcount.merge([tmp_path / "a", tmp_path / "b"])
    assert (job["TASK_CLOCK"], job.spread["TASK_CLOCK"].ranks) == (None, 1)
    assert job.missing["TASK_CLOCK"].startswith("Rank 1 did not count it")
    assert "has counts" in cli("report", tmp_path / "a", "--by", "line").stderr


def test_slurm_ranks_are_warned_of_one_name(tmp_path):
    slurm = os.environ | {"SLURM_PROCID": "3", "SLURM_STEP_NUM_TASKS": "4"}
    assert "overwrite" in cli("stat", "-o", "x.hwc", "true", env=slurm, cwd=tmp_path).stderr
    assert "overwrite" not in cli("stat", "-o", "%r.hwc", "true", env=slurm, cwd=tmp_path).stderr
    assert hwcount.load(tmp_path / "3.hwc").to_dict()["rank"] == 3


def test_a_doubtful_rank_with_a_minor_finding_is_not_clean(ranks):
    def seldom(thread, times, random):
        return np.where(random.random(len(times)) < 0.5, 8 * thread, 64 + 64 * thread)

    job = hwcount.merge(ranks(seldom, seldom, samples=90), min_share=0.9)
    assert job.verdict == "inconclusive" and "too short" in job.notes[0]
    assert hwcount.merge(ranks(seldom, seldom, samples=90)).verdict == "false_sharing"

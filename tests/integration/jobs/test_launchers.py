"""Jobs under mpirun, and as Slurm starts them."""

import json
import os

import pytest
from support import PROGRAMS, cli, marked_lines, need

import hwcount
from hwcount.cli import main
from hwcount.include import build_flags

SOURCE = PROGRAMS / "job.c"


@pytest.fixture
def run_job(compiled, tmp_path, capsys):
    """Runs two ranks under a verb of hwcount, and returns the JSON of their merged report."""
    program = compiled(SOURCE, "-O2", *build_flags(), compiler="mpicc")
    mpirun = [need("mpirun"), "-n", "2", "--oversubscribe", "--bind-to", "none"]
    mpirun += ["--mca", "btl", "self,vader", "--mca", "pml", "ob1"]
    if os.geteuid() == 0:
        mpirun.append("--allow-run-as-root")

    def run(*words):
        outputs = ("-o", "run.%r.hwc", "--json=%r.json")
        result = cli(*words, *outputs, "--", program, wrapper=mpirun, cwd=tmp_path)
        assert (tmp_path / "1.json").exists()
        assert result.returncode == 0, result.stderr
        main(["report", *sorted(map(str, tmp_path.glob("run.*.hwc"))), "--json=-"])
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.sampling
def test_sharing_under_mpirun(run_job):
    document = run_job("sharing")
    shares_falsely = {
        rank["rank"]: rank["verdict"] == "false_sharing" for rank in document["ranks"]
    }
    assert list(shares_falsely.items()) == [(0, False), (1, True)]
    top = document["findings"][0]
    assert top["object"]["allocated_at"] == f"{SOURCE}:{min(marked_lines(SOURCE, 'allocated'))}"
    assert top["spread"]["max_rank"] == 1
    assert top["spread"]["max"] > top["share"] > 0


def test_stat_under_mpirun(run_job, monkeypatch):
    monkeypatch.setenv("CORPUS_SECONDS", "0.01")
    document = run_job("stat", "-e", "PAGE_FAULTS")
    of_ranks = [rank["values"]["PAGE_FAULTS"] for rank in document["ranks"]]
    assert document["events"][0]["value"] == sum(of_ranks)
    assert document["spread"]["PAGE_FAULTS"]["max"] == max(of_ranks)
    assert [(row["region"], row["calls"]) for row in document["regions"]] == [("add", 2)]
    assert document["spread"]["add: seconds"]["ranks"] == 2


def test_slurm_ranks_are_warned_of_one_name(tmp_path):
    slurm = os.environ | {"SLURM_PROCID": "3", "SLURM_STEP_NUM_TASKS": "4"}
    assert "overwrite" in cli("stat", "-o", "x.hwc", "true", env=slurm, cwd=tmp_path).stderr
    assert "overwrite" not in cli("stat", "-o", "%r.hwc", "true", env=slurm, cwd=tmp_path).stderr
    assert hwcount.load(tmp_path / "3.hwc").to_dict()["rank"] == 3

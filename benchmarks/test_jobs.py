"""Merging many ranks."""

import shutil

from measuring import measure
from support import CORPUS, HWCOUNT, build

import hwcount


def test_thousand_recordings(figure, tmp_path):
    program = build(CORPUS / "false_heap_blocks.c", tmp_path / "rank", "-O2")
    hwcount.sharing([program]).save(first := tmp_path / "run.hwc")
    files = [shutil.copy(first, tmp_path / f"run.{rank}.hwc") for rank in range(1000)]
    outcome = measure(*HWCOUNT, "report", *files)
    assert outcome.text.startswith(b"False sharing")
    figure(
        "jobs: merging 1,000 recordings of 800 samples", outcome.ended - outcome.started, "s", 30
    )

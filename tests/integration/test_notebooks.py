"""Every notebook runs, and finds what its text says that it finds."""

import os
import re
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from support import PROJECT, need, need_source, slow_unless

NOTEBOOKS = PROJECT / "notebooks"
# Each runs in its notebook's kernel, after the last cell.
CHECKS = {
    "1-counting-regions": """
if counts.modelled:  # a real CPU has other caches, and prefetches
    assert 1 <= counts["DP_OPS"] / (2 * steps) < 1.05
    assert orders["ijk"]["L1_DCM"] > 7 * orders["ikj"]["L1_DCM"]
    assert blocks[str(best)]["L2_DCM"] < orders["ikj"]["L2_DCM"] / 10
    assert [event.change for event in changes.events] == ["same", "better", "better"], changes
    assert "unknown" not in changes.changes, changes
""",
    "2-false-sharing-hunt": """
assert (profile.verdict, fixed.verdict) == ("false_sharing", "clean"), (profile, fixed)
assert profile.findings[0].object.name == "vote_bins", profile
assert functions["function"][0] == "count_votes", functions
assert (lines["object"][0], lines["threads"][0]) == ("vote_bins", 2), lines
assert {one.id: one.change for one in changes.findings}["python:vote_bins"] == "fixed", changes
""",
    "3-phases-on-the-timeline": """
assert profile.verdict == "false_sharing", profile
assert improved.verdict in ("clean", "true_sharing"), improved
assert profile.filter(time=(0, turn)).by("object")["object"][0] == "product"
assert "force" in set(profile.filter(time=(turn, None)).by("object")["object"])
assert set(improved.filter(object="product").timeline["access_class"]) <= {
    "read_write_one", "read_only_one"
}
assert improved.by("object")["object"][0] == "position"
""",
    "4-count-find-patch-compare": """
busiest = counts_before.by("line")["line"][:2]
assert all("totals[id]" in SOURCE.splitlines()[line - 1] for line in busiest), counts_before
assert (before.verdict, after.verdict) == ("false_sharing", "clean"), (before, after)
assert [(one.id, one.change) for one in changes.findings] == [("orders:totals", "fixed")], changes
assert [event.change for event in count_changes.events] == ["better", "same"], count_changes
""",
}


def read(name):
    return nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)


def test_every_notebook_is_checked_and_has_no_outputs():
    assert {path.stem for path in NOTEBOOKS.glob("*.ipynb")} == set(CHECKS)
    for name in CHECKS:
        nbformat.validate(notebook := read(name))
        assert not any(c.get("outputs") or c.get("execution_count") for c in notebook.cells)


@pytest.mark.sampling
@pytest.mark.parametrize("name", [slow_unless(name.startswith("1-"), name) for name in CHECKS])
def test_a_notebook_reaches_a_measured_result(name, tmp_path, monkeypatch):
    need("gcc")
    if name.startswith(("1-", "4-")):
        need_source("translated")
    if name.startswith("4-"):
        need("patch")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = read(name)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS[name]))
    NotebookClient(notebook, timeout=120).execute(cwd=tmp_path)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    # A display that fails does not fail its cell.
    assert [output.evalue for output in outputs if output.output_type == "error"] == []
    printed = "".join(output.get("text", "") for output in outputs)
    assert re.search(r"Measured speed-up: \d+\.\d\dx", printed)

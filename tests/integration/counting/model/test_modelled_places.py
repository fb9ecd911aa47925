"""Modelled counts by function and by line, in regions, in files and over a job's ranks."""

import io
import json
import os
import shlex
import shutil
import zipfile

import pandas as pd
import pytest
from html_text import ParsedHtml
from support import PROGRAMS, build, cli, cli_in_process, marked_lines, need, run
from translated_support import needs_translator

import hwcount
from hwcount.include import build_flags
from hwcount.kernel.shared import ledger

pytestmark = needs_translator

SOURCE = PROGRAMS / "known_places.c"
EVENTS = ["DP_OPS", "TOT_INS", "L1_DCM", "BR_TKN"]
LINES = 4096
FEW, MANY, SWEEP = (min(marked_lines(SOURCE, word)) for word in ("few", "many", "sweep"))


@pytest.fixture(scope="module")
def program(compiled):
    return compiled(SOURCE, "-O2", *build_flags())


def modelled(*command, events=EVENTS, **options):
    return hwcount.stat(list(map(str, command)), events=events, source="model", **options)


@pytest.fixture(scope="module")
def by_line(program):
    return modelled(program, by="line", per_thread=True)


def assert_all_is_placed(counts, key):
    frame = counts.by(key)
    assert frame[counts.modelled].sum().to_dict() == {one: counts[one] for one in counts.modelled}
    assert "[not placed]" not in set(frame["function"])


def test_each_line_has_its_known_counts(by_line, program):
    frame = by_line.by("line")
    assert frame["line"][:2].tolist() == [MANY, FEW]
    own = frame[frame["file"] == str(SOURCE)].set_index("line")
    assert own.loc[FEW, EVENTS].tolist() == [1000, 3000, 0, 999]
    assert own.loc[MANY, EVENTS].tolist() == [3000, 9000, 0, 2999]
    assert own.loc[SWEEP, EVENTS].tolist() == [0, 4 * LINES, LINES, LINES - 1]
    assert own.loc[SWEEP, ["function", "module"]].tolist() == ["sweep", str(program)]
    assert own.loc[SWEEP, "L1_MPKI"] == 250
    assert_all_is_placed(by_line, "line")


def test_functions_are_the_same_from_a_run_and_from_lines(by_line, program):
    by_function = modelled(program, by="function")
    for counts in (by_line, by_function):
        frame = counts.by("function")
        assert "line" not in frame
        assert frame.loc[0, ["function", "DP_OPS", "TOT_INS"]].tolist() == ["add", 4000, 12001]
        assert_all_is_placed(counts, "function")
    with pytest.raises(hwcount.UsageError, match="--by line"):
        by_function.by("line")
    with pytest.raises(hwcount.UsageError, match="not by 'thread'"):
        by_line.by("thread")


@pytest.mark.parametrize(("how", "times"), [("threads", 2), ("fork", 3)])
def test_threads_and_children_share_rows(program, how, times):
    counts = modelled(program, 100_000, how, by="function")
    assert counts.by("function").loc[0, "TOT_INS"] == times * 1_200_001
    assert_all_is_placed(counts, "function")


def test_a_killed_program_keeps_its_places(program):
    counts = modelled(program, 100_000, "crash", by="function")
    assert counts.status and counts.by("function").loc[0, "function"] == "add"
    assert_all_is_placed(counts, "function")


def test_code_without_symbols_is_grouped_by_function(program, tmp_path):
    symbols = run(need("nm"), program).stdout.splitlines()
    (start,) = (int(line.split()[0], 16) for line in symbols if line.endswith(" T add"))
    run(need("strip"), program, "-o", tmp_path / "bare")
    counts = modelled(tmp_path / "bare", by="line")
    top = counts.by("line").loc[0]
    assert (top["function"], top["TOT_INS"]) == (f"bare+{start:#x}", 12001)
    assert pd.isna(top["file"]) and pd.isna(top["line"])


def test_a_binary_that_changed_gives_no_names(program, tmp_path):
    copy = shutil.copy(program, tmp_path / "copy")
    counts = modelled("sh", "-c", f"{copy}; sleep 0.05; touch {copy}", by="function")
    top = counts.by("function").loc[0]
    assert top[["function", "module", "DP_OPS"]].tolist() == ["[unnamed code]", str(copy), 4000]
    assert any("were changed" in note and str(copy) in note for note in counts.notes)


def test_a_full_table_is_told_and_the_rows_still_add_up(program, monkeypatch):
    monkeypatch.setattr(ledger, "_WITH_PLACES_BYTES", 17 << 12)
    monkeypatch.setattr(ledger, "_MIN_BYTES", 17 << 12)
    counts = modelled(program, by="function")
    frame = counts.by("function").set_index("function")
    assert frame.loc["[not placed]", "DP_OPS"] == 4000
    assert frame[EVENTS].sum().to_dict() == dict(counts)
    assert any("table of instructions was full" in note for note in counts.notes)


def test_a_saved_file_gives_the_same_report_by_either_key(by_line, folder):
    by_line.save("run.hwc")
    assert hwcount.load("run.hwc").to_dict() == by_line.to_dict()
    assert f"known_places.c:{MANY}" in cli_in_process("report", "run.hwc").stdout
    printed = cli_in_process("report", "run.hwc", "--by", "function", "--json", "out.json").stdout
    assert "12,001" in printed and "known_places.c:" not in printed
    places = json.loads((folder / "out.json").read_text())["by"]
    assert (places["key"], places["rows"][0]["values"]["TOT_INS"]) == ("function", 12001)
    assert len(places["rows"]) == len(by_line.by("function")) > 20
    refused = cli_in_process("report", "run.hwc", "--by", "page")
    assert refused.returncode == 2 and "by function or by line" in refused.stderr


def test_a_file_whose_places_lack_an_event_is_refused(by_line, folder):
    by_line.save("run.hwc")
    with zipfile.ZipFile("run.hwc") as old, zipfile.ZipFile("bad.hwc", "w") as new:
        new.writestr("hwcount-format", old.read("hwcount-format"))
        document = json.loads(old.read("counts.json"))
        del document["by"]["rows"][1]["values"]["TOT_INS"]
        new.writestr("counts.json", json.dumps(document))
    with pytest.raises(hwcount.RecordingError, match="counts by line"):
        hwcount.load("bad.hwc")


def test_names_stay_text(tmp_path):
    source = shutil.copy(SOURCE, tmp_path / "<script>\x1b[2J.c")
    counts = modelled(build(source, tmp_path / "a", "-O2", *build_flags()), by="line")
    page = ParsedHtml(counts.to_html())
    assert "script" not in page.tags and f"<script>?[2J.c:{MANY}" in page.texts
    assert "\x1b" not in counts.to_text()


def test_by_without_a_modelled_event_says_so():
    counts = modelled("true", events="PAGE_FAULTS", by="line")
    assert any("no counts by line" in note for note in counts.notes)


def test_c_regions_have_their_known_counts(by_line):
    regions = pd.read_csv(io.StringIO(by_line.regions.to_csv())).set_index("region")
    assert regions["DP_OPS"].to_dict() == {"add": 4000, "sweep": 0}
    # Calling the marks takes some instructions.
    assert 0 <= regions.loc["add", "TOT_INS"] - 12001 < 200
    assert 0 <= regions.loc["sweep", "L1_DCM"] - LINES < 20
    assert set(regions["modelled"]) == {" ".join(EVENTS)}


def test_fortran_regions_have_their_known_counts(tmp_path):
    source = PROGRAMS / "known_places.f90"
    flags = shlex.split(cli_in_process("flags", "--fortran").stdout)
    run(need("gfortran"), "-g", "-O0", *flags, source, cwd=tmp_path)
    counts = modelled(tmp_path / "a.out", events="DP_OPS", by="line")
    assert counts.regions[["region", "calls", "DP_OPS"]].to_numpy().tolist() == [["step", 3, 6000]]
    top = counts.by("line").loc[0]
    assert ({top["line"]}, top["DP_OPS"]) == (marked_lines(source, "work"), 6000)


def test_a_job_under_mpirun(program, folder):
    mpirun = [need("mpirun"), "-n", "2", "--oversubscribe", "--bind-to", "none"]
    mpirun += ["--allow-run-as-root"] * (os.geteuid() == 0)
    flags = ["--source=model", "--by=line", "-e", "DP_OPS,L1_DCM", "-o", "%r.hwc"]
    script = f"exec {program} $((1000 + 1000 * OMPI_COMM_WORLD_RANK))"
    assert cli("stat", *flags, "--", "sh", "-c", script, wrapper=mpirun).returncode == 0
    job = hwcount.merge(["0.hwc", "1.hwc"])
    assert (job["DP_OPS"], job.modelled) == (12000, ["DP_OPS", "L1_DCM"])
    assert (job.spread["DP_OPS"].max, job.spread["DP_OPS"].max_rank) == (8000, 1)
    assert job.by("line").loc[0, ["line", "DP_OPS"]].tolist() == [MANY, 9000]
    assert job.to_dict()["regions"][0]["values"]["DP_OPS"] == 12000
    assert_all_is_placed(job, "line")

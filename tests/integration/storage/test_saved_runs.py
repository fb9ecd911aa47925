"""A saved run is complete in itself."""

import json
import shutil
import zipfile

import pytest
from support import CORPUS, build

import hwcount


@pytest.mark.sampling
def test_reports_the_same_without_the_binary_and_the_source(tmp_path):
    (work := tmp_path / "work").mkdir()
    source = shutil.copy(CORPUS / "false_reader_writer.c", work)
    live = hwcount.sharing(build(source, work / "a.out", "-O2", f"-I{CORPUS}"))
    live.save(tmp_path / "run.hwc")
    shutil.rmtree(work)
    loaded = hwcount.load(tmp_path / "run.hwc")
    assert (loaded.to_dict(), str(loaded)) == (live.to_dict(), str(live))
    assert "/* contended */" in str(loaded)
    assert loaded.samples.equals(live.samples)


@pytest.mark.sampling
def test_source_text_can_be_left_out_of_the_file(compiled, tmp_path):
    profile = hwcount.sharing(compiled("false_bytes.c", "-O2"), no_source_text=True)
    profile.save(tmp_path / "run.hwc")
    with zipfile.ZipFile(tmp_path / "run.hwc") as archive:
        assert json.loads(archive.read("catalogue.json"))["sources"] == {}


def test_run_without_samples(tmp_path):
    hwcount.sharing(["true", "\udcff"], frequency=1).save(tmp_path / "run.hwc")
    profile = hwcount.load(tmp_path / "run.hwc")
    assert (profile.total, profile.coverage, profile.verdict) == (0, None, "inconclusive")
    assert (len(profile.samples), len(profile.instructions)) == (0, 0)

"""Names and paths that are not UTF-8, in every DataFrame."""

import ctypes
import mmap
import os
import shutil
import threading
from dataclasses import replace

import pytest
import synthetic
from support import need, run

import hwcount
from hwcount.data.code import Frame
from hwcount.data.objects import DataObject
from hwcount.defaults import KEYS

ODD = os.fsdecode(b"caf\xe9")
ESCAPED = r"caf\udce9"


def as_csv(frame, folder):
    frame.to_csv(folder / "frame.csv")
    return (folder / "frame.csv").read_text("utf-8")


def test_profiles_and_jobs(tmp_path):
    made = synthetic.recording(synthetic.own_slot)
    frames = [Frame(f"{ODD}_work", f"/é/{ODD}.c", 1, False)]
    code = [replace(made.catalogue.code[0], module=ODD, frames=frames)]
    made = synthetic.with_catalogue(made, code=code, objects=[DataObject("global", ODD, False)])
    profile = synthetic.analysed(made)
    profile.save(tmp_path / "0.hwc")
    job = hwcount.merge([tmp_path / "0.hwc", shutil.copy(tmp_path / "0.hwc", tmp_path / "1.hwc")])
    for frame in (profile.samples, profile.instructions, job.instructions):
        assert f"{ESCAPED}_work,/é/{ESCAPED}.c" in as_csv(frame, tmp_path)
    for result in (profile, job):
        written = {key: as_csv(result.by(key), tmp_path) for key in KEYS}
        assert all(ESCAPED in written[key] for key in ("function", "line", "object"))


@pytest.mark.perf_events
def test_counts_and_regions(tmp_path):
    regions = hwcount.Regions("PAGE_FAULTS", f"absent/{ODD}/", missing="skip")
    thread = threading.Thread(target=regions(ODD)(lambda: None), name=ODD)
    thread.start()
    thread.join()
    counts = regions[ODD]
    assert f"0,{ESCAPED},1," in as_csv(regions.to_frame(), tmp_path)
    for frame in (regions.per_thread, counts.per_thread, counts.regions):
        assert f",{thread.native_id},{ESCAPED}," in as_csv(frame, tmp_path)
    assert f"/{ESCAPED}/" in as_csv(counts.to_frame(), tmp_path)


@pytest.mark.perf_events
def test_sampling(tmp_path):
    """Code without a symbol is named after its library."""
    source = tmp_path / "touch.c"
    library = tmp_path / f"{ODD}.so"
    source.write_text(
        "static void unnamed(char *p, long n) { while (n--) p[n] = 1; }\n"
        "void touch(char *p, long n) { unnamed(p, n); }\n"
    )
    run(need("gcc"), "-s", "-shared", "-fPIC", source, "-o", library)
    touch = ctypes.CDLL(str(library)).touch
    memory = mmap.mmap(-1, 1 << 22)
    with hwcount.sample("PAGE_FAULTS", 10) as sampling:
        touch((ctypes.c_char * len(memory)).from_buffer(memory), ctypes.c_long(len(memory)))
    for frame in (sampling.samples, sampling.by("line"), sampling.instructions):
        assert f"{ESCAPED}.so" in as_csv(frame, tmp_path)

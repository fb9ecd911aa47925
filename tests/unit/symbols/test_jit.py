"""Reading perf maps and the Java agent's listing."""

import os
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hwcount.data.code import Frame
from hwcount.kernel.process.perf_map_files import PerfMapFiles
from hwcount.process_map.modules import CodeAddress
from hwcount.symbols.code.java_code import java_functions
from hwcount.symbols.code.jit import GeneratedCode
from hwcount.symbols.code.perf_maps import frame_named, perf_map_functions


def frames_at(ips, functions, time=100):
    places = [CodeAddress(ip, 0, None, None, 0) for ip in ips]
    samples = SimpleNamespace(code=np.arange(len(ips)), time=np.full(len(ips), time))
    code = GeneratedCode(SimpleNamespace(modules=SimpleNamespace(places=places), samples=samples))
    code.name(0, functions)
    return {one.place.ip: one.frames for one in code.instructions}


@pytest.mark.parametrize(
    ("name", "frame"),
    [
        ("long[] a.b.Shop.sell(int, java.lang.String)", ("a.b.Shop.sell", None, None, False)),
        ("void java.lang.Object.<init>()", ("java.lang.Object.<init>", None, None, True)),
        ("JS:*sell /my shop/a.js:12:7", ("sell", "/my shop/a.js", 12, False)),
        ("JS:^get size /a.js:3:1", ("get size", "/a.js", 3, False)),
        ("LazyCompile:~ file:///my%20shop/a.mjs:4", ("anonymous", "/my shop/a.mjs", 4, False)),
        ("JS:~emit node:events:466:44", ("emit", "node:events", 466, True)),
        ("Builtin:ArrayPush", ("Builtin:ArrayPush", None, None, True)),
        ("py::Model.solve:/src/model.py", ("Model.solve", "/src/model.py", None, False)),
    ],
)
def test_names_become_frames(name, frame):
    assert frame_named(name) == frame


def test_a_later_entry_replaces_only_what_it_covers():
    text = "1000 100 old\nnot a line\n0x1040 0x20 new\n1080 10 cut sho"
    found = frames_at([0x1000, 0x1040, 0x1080, 0x1100], perf_map_functions(text, None))
    names = {ip: frames[0].function for ip, frames in found.items()}
    assert names == {0x1000: "old", 0x1040: "new", 0x1080: "old"}


def test_java_code_has_inlined_frames_and_its_time(tmp_path):
    listing = tmp_path / "1.java"
    listing.write_text(
        "method\t0xa\tLshop/Till;\tadd\tTill.java\t0:7 5:8 \n"
        "method\t0xb\tLshop/Till;\trun\tTill.java\t0:20 \n"
        "compiled\t0x1000\t64\t50\t0xb\t 16,0xb:-1 32,0xa:6,0xb:3\n"
        "stub\t0x1000\t64\t200\tlater\n"
        "compiled\t0x1000\t6"
    )
    run = Frame("shop.Till.run", "shop/Till.java", 20, False)
    assert frames_at([0x100F, 0x1010, 0x1020], java_functions(listing)) == {
        0x100F: [run],
        0x1010: [Frame("shop.Till.add", "shop/Till.java", 8, False), run],
        0x1020: [run._replace(line=None)],
    }
    assert frames_at([0x1010], java_functions(listing), time=300)[0x1010][0].function == "later"


@pytest.fixture
def own_map():
    path = Path(f"/tmp/perf-{os.getpid()}.map")
    yield path
    path.unlink()


def read_own_map():
    with closing(PerfMapFiles()) as files:
        files.note_family(os.getpid())
        return files.read(os.getpid())


def test_a_map_of_an_earlier_process_is_refused(own_map):
    own_map.write_text("1000 10 solve\n")
    assert read_own_map().text == "1000 10 solve\n"
    os.utime(own_map, (1e9, 1e9))
    found = read_own_map()
    assert (found.text, found.refusal) == ("", "is older than the process")


def test_a_pipe_is_refused_without_waiting(own_map):
    os.mkfifo(own_map)
    assert read_own_map().refusal == "is not a regular file"

"""Finding the programs of a perf.data file that was recorded elsewhere."""

import json
import platform
import shutil
import struct

import perf_files as made
import pytest
from source_support import load_perf_data
from support import CORPUS, cli, marked_lines, run

from hwcount.data.access_ops import UPDATE
from hwcount.decoding import host_architecture
from hwcount.decoding.address_plans import access_at
from hwcount.decoding.paths import Function
from hwcount.elf import open_image


@pytest.fixture(scope="module")
def recorded_elsewhere(compiled):
    """Returns a recording of a corpus program's updates, and the program."""
    program = compiled("false_struct_fields.c", "-O2", "-no-pie")
    image, architecture = open_image(program), host_architecture()
    symbols = {}
    for line in run("nm", "--defined-only", program).stdout.splitlines():
        address, *_, name = line.split()
        symbols[name] = int(address, 16)
    start, end = image.function_range(symbols["worker"])
    code = image.read(start, end - start)
    listing = architecture.scan(code, start)
    loops = [target for index, target in listing.jumps.items() if target < listing.addresses[index]]
    function = Function(architecture, code, start)
    load_ip = next(ip for ip in loops if access_at(architecture, function.path(ip)) == (8, UPDATE))
    page = load_ip - load_ip % 4096
    offset = page - image.extent[0]
    text = made.mapping(
        page, 4096, offset, "/elsewhere/a.out", build_id=bytes.fromhex(image.build_id)
    )
    samples = made.contention(2000, symbols["stats"], 16, load_ip, (made.HITM_LOAD,))
    return made.file_form(text + samples.tobytes(), machine=platform.machine()), program


def test_binaries_are_found_by_build_id(recorded_elsewhere, compiled, tmp_path):
    content, program = recorded_elsewhere
    (folder := tmp_path / "bin/deep").mkdir(parents=True)
    shutil.copy(compiled("false_struct_fields.c", "-O0", "-no-pie"), folder / "a.out")
    wrong = load_perf_data(tmp_path, content, binaries=folder.parent)
    assert (wrong.verdict, wrong.findings[0].accesses[0].file) == ("false_sharing", None)
    assert any("--binaries" in note for note in wrong.notes)

    shutil.copy(program, folder / "renamed")
    result = cli("report", tmp_path / "perf.data", "--binaries", folder.parent, "--json", "-")
    accesses = json.loads(result.stdout)["findings"][0]["accesses"]
    (line,) = marked_lines(CORPUS / "false_struct_fields.c", "contended")
    assert {(a["field"], a["size"], a["op"], a["line"]) for a in accesses} == {
        (f"stats[{n}].hits", 8, "update", line) for n in (0, 1)
    }


def test_an_inexact_instruction_gives_no_width_and_no_write(recorded_elsewhere, tmp_path):
    content, program = recorded_elsewhere
    exact, late = (struct.pack("=IHH", 9, misc, made.SAMPLE.itemsize) for misc in (0x4002, 2))
    samples = load_perf_data(
        tmp_path, content.replace(exact, late), binaries=program.parent
    ).samples
    assert set(samples.function) == {"worker"}
    assert (set(samples.op), samples["size"].isna().all()) == ({"read"}, True)

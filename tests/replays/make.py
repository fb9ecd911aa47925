"""Builds the programs in this folder again, and saves a short run of each.

    python tests/replays/make.py [NAME...]

It needs x86-64, gcc, g++, gfortran, clang and two idle CPUs. A NAME is a key of BUILDS. The tests
give line numbers, so they need an update if a program's source has changed since the last time.
tests/replaying.py reads what this writes.
"""

import json
import lzma
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path, PurePath
from typing import NamedTuple
from unittest import mock

import numpy as np

import hwcount
from hwcount.decoding import host_architecture
from hwcount.profiling import naming
from hwcount.sources.addresses.from_registers import Recovery
from hwcount.sources.stream import to_capture

REPLAYS = Path(__file__).resolve().parent
TESTS = REPLAYS.parent
FOLDER = "/replay"  # stands for every folder of the machine that made them
SECONDS = "0.2"
MAX_ALLOCATION_STACK_BYTES = 512  # further up lies the environment


class Build(NamedTuple):
    source: str
    command: str
    cases: tuple[str, ...]  # each is a run, with this argument


FIELDS = "programs/fields/fields"
C_CASES = ("heap", "stack", "index", "chain", "openmp", "cast")
BUILDS = {
    "globals-O0": Build("corpus/false_struct_fields.c", "gcc -O0", ("run",)),
    "globals-O2": Build("corpus/false_struct_fields.c", "gcc -O2", ("run",)),
    "c-O0": Build(f"{FIELDS}.c", "gcc -O0 -fopenmp", C_CASES),
    "c-O2": Build(f"{FIELDS}.c", "gcc -O2 -fopenmp", C_CASES),
    "clang-O0": Build(f"{FIELDS}.c", "clang -O0 -fopenmp", ("heap",)),
    "clang-O2": Build(f"{FIELDS}.c", "clang -O2 -fopenmp", ("heap",)),
    "cxx-O0": Build(f"{FIELDS}.cpp", "g++ -O0", ("run",)),
    "cxx-O2": Build(f"{FIELDS}.cpp", "g++ -O2", ("run",)),
    "fortran-O2": Build(f"{FIELDS}.f90", "gfortran -O2 -fopenmp", ("run",)),
}


def compile_program(name, build, folder):
    for file in (build.source, "corpus/corpus.h", "corpus/corpus.inc"):
        shutil.copy(TESTS / file, folder)
    flags = ["-g", "-pthread", f"-ffile-prefix-map={folder}={FOLDER}"]
    command = [*build.command.split(), *flags, PurePath(build.source).name, "-o", name]
    subprocess.run(command, cwd=folder, check=True)
    return folder / name


def spy(owner, name):
    return mock.patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


def saved_samples(records):
    names = list(host_architecture().registers)
    for sample in records.samples[records.samples["registers"] != 0]:
        registers = np.frombuffer(records.buffer, np.uint64, len(names), int(sample["registers"]))
        stack = records.buffer[int(sample["stack"]) :][: int(sample["stack_size"])]
        yield {
            **{key: int(sample[key]) for key in ("time", "ip", "tid", "cpu")},
            "registers": dict(zip(names, registers.tolist(), strict=True)),
            "stack": stack.hex(),
        }


def saved_mapping(mapping):
    path = f"{FOLDER}/{PurePath(mapping.path).name}" if mapping.has_file else mapping.path
    return asdict(mapping) | {"path": path, "file": [0, 0, 0], "build_id": None}


def saved_allocation(allocation):
    return allocation._asdict() | {"stack": allocation.stack[:MAX_ALLOCATION_STACK_BYTES].hex()}


def as_lists(table):
    return {name: column.tolist() for name, column in table.columns().items()}


def record(program, case):
    """Runs a program, and returns what the timer source gathered before anything was decoded."""
    with (
        spy(Recovery, "recover") as recover,
        spy(to_capture, "allocation_chains") as unwind,
        spy(naming, "symbolize") as symbolize,
    ):
        environment = {"CORPUS_SECONDS": SECONDS}
        profile = hwcount.sharing([program, case], source="timer", environment=environment)
    if profile.verdict != "false_sharing":
        sys.exit(f"{program.name} {case} came out as {profile.verdict}. Are two CPUs idle?")
    capture = symbolize.call_args.args[0]
    _, records, _ = recover.call_args.args
    space = capture.spaces[capture.sample_spaces[-1]]
    intervals = as_lists(capture.run_intervals)
    intervals["tid"] = [capture.threads[thread].tid for thread in intervals.pop("thread")]
    heap = as_lists(capture.heap_observations)
    del heap["space"]
    return {
        "pid": space.pid,
        "start": capture.start,
        "seconds": capture.run.seconds,
        "period_ns": capture.run.typical_gap_ns,
        "mappings": [saved_mapping(mapping) for mapping in space.mappings],
        "samples": list(saved_samples(records)),
        "run_intervals": intervals,
        "heap_observations": heap,
        "allocation_stacks": [saved_allocation(one) for one in unwind.call_args.args[0]],
    }


def save(path, content, private_folders):
    for folder in map(os.fsencode, private_folders):
        if folder in content or folder.hex().encode() in content:
            sys.exit(f"{path.name} would hold the path {os.fsdecode(folder)}.")
    path.write_bytes(lzma.compress(content))


def main(names):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        private_folders = (folder, TESTS.parent, Path.home(), sys.prefix)
        for name in names:
            program = compile_program(name, BUILDS[name], folder)
            save(REPLAYS / f"{name}.elf.xz", program.read_bytes(), private_folders)
            for case in BUILDS[name].cases:
                content = json.dumps(record(program, case)).encode()
                save(REPLAYS / f"{name}.{case}.json.xz", content, private_folders)


if __name__ == "__main__":
    main(sys.argv[1:] or BUILDS)

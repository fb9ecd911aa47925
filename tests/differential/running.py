"""Building the driver, running a batch in it, and reading what it prints."""

import os
import struct
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from support import PROGRAMS, PROJECT, need, run

import hwcount.kernel
from differential import layout
from differential.oracle import Access, mark_of
from hwcount.counting.model.request import DEFAULT_L1, DEFAULT_L2
from hwcount.kernel.dtypes import struct_dtype
from hwcount.kernel.libraries import library_path
from hwcount.kernel.process.programs import COUNTING_VARIABLE, TRANSLATOR_VARIABLE
from hwcount.kernel.shared.arena import Arena, Kind
from hwcount.kernel.shared.count_kinds import ModelSettings
from hwcount.kernel.shared.ledger import Ledger, Table
from hwcount.translation.process import start_translator

REAL_RUNTIME = Path(hwcount.kernel.__file__).with_name("libhwcount_translated.abi3.so")
_SOURCES = PROGRAMS / "differential"
_DEFINES = [f"-D{name}={value}L" for name, value in vars(layout).items() if name.isupper()]
_WORD, _STATE, _ENDING = struct.Struct("<Q"), struct.Struct("<19Q"), struct.Struct("<4Q")
_ACCESS = struct.Struct("<4Q")
_VECTOR_BYTES = 2240


class Step(NamedTuple):
    """The state before an instruction. Only one that is marked for them has the last two."""

    registers: tuple[int, ...]
    ip: int
    flags: int
    x87_top: int = 0
    vectors: bytes = b""


class Outcome(NamedTuple):
    registers: tuple[int, ...]
    ip: int
    flags: int
    signal: int
    memory_hash: int
    vector_hash: int


class Run(NamedTuple):
    """One run of one sequence."""

    outcome: Outcome
    steps: list[Step]  # if it was stepped through
    trace: list[Access]  # if it had the tracing runtime


def build_driver(folder):
    flags = ["-O2", "-fno-stack-protector", "-Wl,-z,now", "-Wall", "-Wextra", *_DEFINES]
    run(need("gcc"), *flags, _SOURCES / "driver.c", "-o", folder / "driver")
    return folder / "driver"


def build_tracing_runtime(folder):
    """Builds the runtime as setup.py does, but with tracing.c between it and the model."""
    csrc = PROJECT / "csrc"
    patterns = ["exact/*.c", "translated/*.c", "translated_exact/*.c"]
    patterns += [f"common/{name}.c" for name in ("mailbox", "maps_file", "profiler", "remote_heap")]
    sources = [path for pattern in patterns for path in csrc.glob(pattern)]
    flags = ["-std=gnu11", "-Og", "-fPIC", "-fvisibility=hidden", "-mgeneral-regs-only"]
    flags += ["-fno-stack-protector", "-U_FORTIFY_SOURCE", "-fno-strict-aliasing"]

    def compile_one(source, *more):
        output = folder / f"{source.parent.name}_{source.stem}.o"
        run(need("gcc"), *flags, *more, "-c", source, "-o", output)
        return output

    with ThreadPoolExecutor(2) as pool:
        objects = list(pool.map(compile_one, sources))
    objects.append(compile_one(_SOURCES / "tracing.c", f"-I{csrc}", *_DEFINES))
    linking = f"-Wl,-z,defs,-z,now,-z,initfirst,--version-script={csrc}/translated/exports.map"
    library = folder / "libhwcount_translated.so"
    run("gcc", "-shared", "-nostdlib", linking, "-Wl,--wrap=model_access", *objects, "-o", library)
    return library


def write_files(batch, folder):
    marks = bytearray(len(batch.code))
    for instruction in batch.instructions():
        marks[instruction.ip - layout.CODE] = mark_of(instruction)
    entries = b"".join(map(_WORD.pack, [*batch.entries[:-1], 0]))
    files = {"code": batch.code, "marks": marks, "entries": entries, "pool": batch.pool}
    for name, content in files.items():
        (folder / name).write_bytes(content)


def _read_runs(printed):
    runs, steps, at = [], [], 0
    while at < len(printed):
        words = _STATE.unpack_from(printed, at)
        mark, state = words[0], (words[1:17], *words[17:])
        at += _STATE.size
        if mark == layout.USES_VECTORS:
            (top,) = _WORD.unpack_from(printed, at)
            at += _WORD.size + _VECTOR_BYTES
            steps.append(Step(*state, top, printed[at - _VECTOR_BYTES : at]))
        elif mark:
            steps.append(Step(*state))
        else:
            *ending, count = _ENDING.unpack_from(printed, at)
            start, at = at + _ENDING.size, at + _ENDING.size + count * _ACCESS.size
            trace = list(map(Access._make, _ACCESS.iter_unpack(printed[start:at])))
            runs.append(Run(Outcome(*state, *ending), steps, trace))
            steps = []
    return runs


def _drive(driver, folder, arguments, environment=None):
    command = [driver, *map(str, arguments)]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return _read_runs(result.stdout)


def step_natively(driver, folder):
    return _drive(driver, folder, [1, "step"])


class Translator:
    """One process of the real translator, for any number of runs."""

    def __init__(self):
        self._cleanup = ExitStack()
        self._channel, self._path = start_translator("", self._cleanup)

    def close(self):
        self._cleanup.close()

    def run(self, driver, folder, runtime, line_size, *arguments):
        """Returns the runs, and the model's total of accesses for each instruction."""
        environment = os.environ | {"LD_PRELOAD": str(runtime), TRANSLATOR_VARIABLE: self._path}
        with closing(Arena(line_size)) as arena:
            self._channel.name_results(arena.path)
            runs = _drive(driver, folder, arguments, environment)
            sites = arena.records()[Kind.SITES]
        assert not self._channel.departures()
        assert len(sites), "the driver was not translated"
        totals = Counter()
        for ip, accesses in zip(sites["ip"].tolist(), sites["accesses"].tolist(), strict=True):
            totals[ip] += accesses
        return runs, totals

    def count(self, driver, folder, parts, *arguments):
        """Returns the runs under the counting model, and how often it counted each instruction."""
        library = library_path("libhwcount_translated_counts")
        environment = os.environ | {"LD_PRELOAD": str(library), COUNTING_VARIABLE: self._path}
        with closing(Ledger(ModelSettings(parts, DEFAULT_L1, DEFAULT_L2), True)) as ledger:
            self._channel.name_results(ledger.path)
            runs = _drive(driver, folder, arguments, environment)
            dtype = struct_dtype("struct counted_instruction")
            records = np.frombuffer(ledger.records(Table.INSTRUCTIONS), dtype)
        assert not self._channel.departures()
        totals = Counter()
        for ip, count in zip(records["ip"].tolist(), records["runs"].tolist(), strict=True):
            totals[ip] += count
        return runs, totals

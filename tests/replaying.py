"""Replays the saved samples in replays/ through address recovery and naming.

The programs are for x86-64, and are only read, never run. Their libraries are not kept, so code in
those has no names. replays/make.py makes the files again.
"""

import json
import lzma
import platform
from functools import cache
from unittest import mock

import numpy as np
from support import TESTS

from hwcount import decoding
from hwcount._util.progress import silent
from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.data.run import Run, Thread
from hwcount.data.tables import RunIntervals, Samples
from hwcount.elf import open_image
from hwcount.kernel.perf.attr import Attr
from hwcount.kernel.perf.records import OTHER, SAMPLE, SWITCH, Records
from hwcount.process_map.address_spaces import Mapping, Processes
from hwcount.process_map.allocation_stacks import AllocationStack, allocation_chains
from hwcount.process_map.capture import Capture
from hwcount.process_map.heap_blocks import HeapObservations
from hwcount.process_map.modules import Modules
from hwcount.process_map.unwinding import Unwinder
from hwcount.sources.addresses.from_registers import Recovery
from hwcount.symbols.symbolize import symbolize

REPLAYS = TESTS / "replays"
# Each is a program and a case, such as "c-O2.heap".
NAMES = sorted(path.name.removesuffix(".json.xz") for path in REPLAYS.glob("*.json.xz"))
HAS_ICED = platform.machine() == "x86_64" and not decoding.FREE_THREADED


def _using_capstone(wanted):
    """That is the decoder of free-threaded Python, and it reads x86-64 on any machine."""
    return mock.patch.object(decoding, "FREE_THREADED", wanted)


@cache
def _saved_run(name):
    return json.loads(lzma.decompress((REPLAYS / f"{name}.json.xz").read_bytes()))


class Replay:
    def __init__(self, name, folder):
        self.saved = _saved_run(name)
        self.program = folder / name.partition(".")[0]
        if not self.program.exists():
            packed = (REPLAYS / f"{self.program.name}.elf.xz").read_bytes()
            self.program.write_bytes(lzma.decompress(packed))
        self.mappings = [
            Mapping(**saved | {"file": tuple(saved["file"])}) for saved in self.saved["mappings"]
        ]

    def is_program(self, mapping):
        return mapping.path == f"/replay/{self.program.name}"

    def _open(self, mapping):
        return open_image(self.program) if self.is_program(mapping) else None

    def _records(self, architecture):
        samples = np.zeros(len(self.saved["samples"]), SAMPLE)
        buffer = bytearray(8)  # an offset of 0 would mean that a sample has no registers
        for row, saved in zip(samples, self.saved["samples"], strict=True):
            for key in ("time", "ip", "tid", "cpu"):
                row[key] = saved[key]
            registers = [saved["registers"][name] for name in architecture.registers]
            row["registers"] = len(buffer)
            buffer += np.array(registers, np.uint64).tobytes()
            stack = bytes.fromhex(saved["stack"])
            row["stack"], row["stack_size"] = len(buffer), len(stack)
            buffer += stack
        attr = Attr(0, 0, registers=sum(1 << bit for bit in architecture.registers.values()))
        others = np.zeros(0, SWITCH), np.zeros(0, OTHER)
        return Records(memoryview(buffer), len(buffer), samples, *others, 0, [attr])

    def _run(self):
        return Run(
            source="timer",
            capabilities=Capabilities(Evidence.CLOCK_SAMPLES),
            machine="x86_64",
            command=[self.program.name],
            status=0,
            seconds=self.saved["seconds"],
            user_seconds=None,
            typical_gap_ns=self.saved["period_ns"],
            cpus=2,
            nodes=[0] * (1 + max(sample["cpu"] for sample in self.saved["samples"])),
            line_size=64,
            lost=0,
            throttled=0,
            notes=[],
        )

    def _run_intervals(self, tids):
        saved = self.saved["run_intervals"]
        threads = np.searchsorted(tids, saved["tid"]).astype(np.int32)
        return RunIntervals(threads, np.array(saved["start"]), np.array(saved["end"]))

    def _heap_observations(self):
        saved = self.saved["heap_observations"]
        return HeapObservations(
            space=np.zeros(len(saved["time"]), np.int32),
            time=np.array(saved["time"], np.int64),
            address=np.array(saved["address"], np.uint64),
            size=np.array(saved["size"], np.uint64),
            origin=np.array(saved["origin"], np.int64),
        )

    def _allocation_stacks(self):
        return [
            AllocationStack(**saved | {"stack": bytes.fromhex(saved["stack"])})
            for saved in self.saved["allocation_stacks"]
        ]

    def capture(self, with_capstone=not HAS_ICED):
        """Returns the run with its addresses worked out."""
        with _using_capstone(with_capstone):
            architecture = decoding.architecture_named("x86_64")
        processes = Processes()
        processes.begin(self.saved["pid"], 0, self.mappings)
        modules = Modules(processes, [], self._open)
        unwinder = Unwinder(architecture, processes, modules)
        recovery = Recovery(architecture, modules)
        records = self._records(architecture)
        spaces = np.zeros(len(records.samples), np.int32)
        recovered, accesses = recovery.recover(records, spaces)
        chains = allocation_chains(self._allocation_stacks(), processes, modules, unwinder)
        tids, threads = np.unique(records.samples["tid"], return_inverse=True)
        samples = Samples(
            time=records.samples["time"].astype(np.int64),
            thread=threads.astype(np.int32),
            cpu=records.samples["cpu"].astype(np.int32),
            code=recovered.code,
            callers=unwinder.callers_of_samples(records, spaces),
            understood=recovered.understood,
        )
        return Capture(
            run=self._run(),
            start=self.saved["start"],
            threads=[Thread(self.saved["pid"], tid) for tid in tids.tolist()],
            samples=samples,
            accesses=accesses,
            run_intervals=self._run_intervals(tids),
            modules=modules,
            call_chains=unwinder.chains,
            spaces=processes.spaces,
            sample_spaces=spaces,
            stack_pointers=recovered.stack_pointer,
            heap_observations=self._heap_observations(),
            allocation_chains=chains,
            register_snapshots=recovery.register_snapshots[0],
        )

    def recording(self):
        """Returns the run with its names."""
        with _using_capstone(not HAS_ICED):
            return symbolize(self.capture(), source_text=False, progress=silent)

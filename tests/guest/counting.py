"""Runs inside the guest, and writes what its PMU counted to counts.json."""

import ctypes
import json
import threading
from pathlib import Path

import hwcount
from hwcount.counting.backends.meters import open_thread_counters
from hwcount.counting.plan import make_plan
from hwcount.diagnosis import diagnose

spin = ctypes.CDLL("/in/toucher.so").spin
spin.argtypes = [ctypes.c_long]
# The driver ignores config2, so these are distinct events that all count instructions.
MANY = [f"armv8_pmuv3/event=8,config2={number}/" for number in range(12)]
LOOPS = 5_000_000
# A command's start takes a few instructions more or less, by where its stack lies.
ADDR_NO_RANDOMIZE = 0x40000
ctypes.CDLL(None).personality(ADDR_NO_RANDOMIZE)


def in_thread(loops):
    thread = threading.Thread(target=spin, args=(loops,))
    thread.start()
    thread.join()


def block(work, loops, *names, **options):
    with hwcount.count(*names, **options) as counts:
        work(loops)
    return counts.to_dict()


def region_instructions():
    regions = hwcount.Regions("TOT_INS", "TOT_CYC")

    def visit(name, loops):
        with regions(name):
            spin(loops)

    def least(loops):
        """In some visits the interpreter also adapts its code, or finds more memory."""
        names = [f"{loops} loops, visit {number}" for number in range(20)]
        for name in names:
            visit(name, loops)
        return min((dict(regions[name]) for name in names), key=lambda own: own["TOT_INS"])

    for _ in range(100):
        visit("warm", 1000)
    return least(1000), least(1000 + LOOPS)


def system_reads():
    counters = open_thread_counters(make_plan(["TOT_INS", "TOT_CYC"], "raise", False))
    readings = [counters.read() for _ in range(100)]
    return counters.system_reads, [reading[1] for reading in readings]


def overflows():
    calls = []
    with hwcount.sample("TOT_CYC", period=2_000_000, callback=calls.append) as sampling:
        spin(10 * LOOPS)
    recording = sampling._recording
    functions = [recording.catalogue.code[n].frames[0].function for n in recording.samples.code]
    return len(calls), len(functions), functions.count("spin")


results = {
    "overflows": overflows(),
    "regions": region_instructions(),
    "thread": [block(in_thread, n, "TOT_INS", "TOT_CYC") for n in (1, 1, 1 + LOOPS)][1:],
    "stat": [
        hwcount.stat(["toucher", "0", str(n)], events=["TOT_INS"], per_thread=True).to_dict()
        for n in (2 * LOOPS, 3 * LOOPS)  # equally long to parse
    ],
    "groups": [len(group) for group in make_plan([*MANY, "TOT_CYC"], "raise", False).groups],
    "multiplexed": [block(spin, 25 * LOOPS, *MANY, scope=s) for s in ("process", "thread")],
    "brief": block(
        spin, 1, *(f"armv8_pmuv3/event=8,config2={n}/" for n in range(36)), scope="thread"
    ),
    "system_reads": system_reads(),
    "absent": block(spin, 1, "L1_DCM", "L1_LDM", "branches", "TOT_INS:k", missing="skip"),
    "doctor": {check.name: check.ok for check in diagnose()},
}
Path("counts.json").write_text(json.dumps(results))

"""Runs inside the guest. It makes the measurements that its arguments name, and writes their
results to counts.json. Imports are slow there, so each measurement has its own."""

import ctypes
import json
import sys
import threading
from dataclasses import asdict
from pathlib import Path

import hwcount

spin = ctypes.CDLL("/in/toucher.so").spin
spin.argtypes = [ctypes.c_long]
LOOPS = 5_000_000
# A command's start takes a few instructions more or less, by where its stack lies.
ADDR_NO_RANDOMIZE = 0x40000
ctypes.CDLL(None).personality(ADDR_NO_RANDOMIZE)


def distinct_events(count):
    """The driver ignores config2, so these are distinct events that all count instructions."""
    return [f"armv8_pmuv3/event=8,config2={number}/" for number in range(count)]


def spin_in_thread(loops):
    thread = threading.Thread(target=spin, args=(loops,))
    thread.start()
    thread.join()


def count_block(work, loops, *names, **options):
    with hwcount.count(*names, **options) as counts:
        work(loops)
    return counts.to_dict()


def regions():
    marks = hwcount.Regions("TOT_INS", "TOT_CYC")

    def visit(name, loops):
        with marks(name):
            spin(loops)

    def cheapest_visit(loops):
        """In some visits the interpreter also adapts its code, or finds more memory."""
        names = [f"{loops} loops, visit {number}" for number in range(20)]
        for name in names:
            visit(name, loops)
        return min((dict(marks[name]) for name in names), key=lambda counts: counts["TOT_INS"])

    for _ in range(100):
        visit("warm", 1000)
    return cheapest_visit(1000), cheapest_visit(1000 + LOOPS)


def new_thread():
    _warm_up, short, long = (
        count_block(spin_in_thread, loops, "TOT_INS", "TOT_CYC") for loops in (1, 1, 1 + LOOPS)
    )
    return short, long


def command():
    return [
        hwcount.stat(["toucher", "0", str(loops)], events=["TOT_INS"], per_thread=True).to_dict()
        for loops in (2 * LOOPS, 3 * LOOPS)  # equally long to parse
    ]


def group_sizes():
    from hwcount.counting.plan import make_plan

    plan = make_plan([*distinct_events(12), "TOT_CYC"], "raise", False)
    return [len(group) for group in plan.groups]


def multiplexed():
    events = distinct_events(12)
    return [count_block(spin, 25 * LOOPS, *events, scope=scope) for scope in ("process", "thread")]


def too_brief():
    return count_block(spin, 1, *distinct_events(36), scope="thread")


def system_reads():
    from hwcount.counting.meters import open_thread_counters
    from hwcount.counting.plan import make_plan

    counters = open_thread_counters(make_plan(["TOT_INS", "TOT_CYC"], "raise", False))
    readings = [counters.read() for _ in range(100)]
    return counters.system_reads, [reading[1] for reading in readings]


def absent():
    return count_block(spin, 1, "L1_DCM", "L1_LDM", "branches", "TOT_INS:k", missing="skip")


def overflows():
    calls = []
    with hwcount.sample("TOT_CYC", period=2_000_000, callback=calls.append) as sampling:
        spin(10 * LOOPS)
    recording = sampling._recording
    functions = [recording.catalogue.code[n].frames[0].function for n in recording.samples.code]
    return len(calls), len(functions), functions.count("spin")


def doctor():
    from hwcount.diagnosis import diagnose

    return {check.name: check.ok for check in diagnose()}


def known_counts():
    from hwcount.checking.counters import check_counters
    from hwcount.checking.facts import system_facts
    from hwcount.kernel.known_work import Chain, Loop

    # This PMU has no event for these loops, so they are only shown to run.
    for loop in Loop:
        loop.run(100)
    chain = Chain(256, 128)
    chain.flush()
    chain.chase(1000)
    return {"counts": [asdict(check) for check in check_counters()], "system": system_facts()}


results = {name: globals()[name]() for name in sys.argv[1:]}
Path("counts.json").write_text(json.dumps(results))

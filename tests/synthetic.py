"""Recordings made up from a description of what each thread does."""

from dataclasses import replace

import numpy as np

from hwcount._util.progress import silent
from hwcount.analysis.options import Options
from hwcount.analysis.views import classify_recording
from hwcount.data.access_ops import UPDATE
from hwcount.data.capabilities import Capabilities, Evidence
from hwcount.data.code import Disassembled, Frame, InstructionInfo, SourceFile
from hwcount.data.objects import Blocks, DataObject
from hwcount.data.recording import Catalogue, Recording
from hwcount.data.run import Run, Thread
from hwcount.data.tables import Accesses, RunIntervals, Samples
from hwcount.profiling.profile import Profile

MS = 1_000_000
BASE = 0x10000000
FOR_EVER = 1 << 60


def recording(behaviour, threads=2, samples=1000, size=8, seed=0, **run_details):
    """Each thread is always on a CPU, and is sampled `samples` times, about once a millisecond.

    `behaviour(thread, times, random)` gives the offsets that a thread accesses in one variable,
    negative for none, and may also give their ops and their instructions.
    """
    random, parts = np.random.default_rng(seed), []
    for thread in range(threads):
        times = np.arange(samples) * (MS + 13_000 * (thread % 3)) + random.integers(MS)
        done = behaviour(thread, times, random)
        done = done if isinstance(done, tuple) else (done,)
        parts.append(np.broadcast_arrays(times, thread, *done, *(UPDATE, 0)[len(done) - 1 :]))
    table = np.concatenate(parts, axis=1)
    times, who, offsets, ops, code = table[:, np.argsort(table[0], kind="stable")]
    rows, zeros = np.flatnonzero(offsets >= 0), np.zeros(len(times), np.int32)
    details = {"status": 0, "user_seconds": None, "lost": 0, "throttled": 0, **run_details}
    run = Run(
        source="timer",
        capabilities=Capabilities(Evidence.CLOCK_SAMPLES),
        machine="x86_64",
        command=["made-up"],
        seconds=samples / 1000,
        typical_gap_ns=MS,
        cpus=threads,
        nodes=[0] * threads,
        **{"line_size": 64, "notes": [], **details},
    )
    catalogue = Catalogue(
        run,
        [Thread(100, 101 + thread) for thread in range(threads)],
        [
            InstructionInfo(
                0x1000 + n, "made-up", n, n // 2, [Frame("work", "w.c", n + 1, False)], False
            )
            for n in range(code.max() + 1)
        ],
        [()],
        [DataObject("global", "data", False)],
        [],
        {"w.c": SourceFile({1: "data[i]++; // [red]\x1b[2J"}, False)},
    )
    who, code = who.astype(np.int32), code.astype(np.int32)
    accesses = Accesses(
        rows.astype(np.int32),
        code[rows],
        (BASE + offsets[rows]).astype(np.uint64),
        np.full(len(rows), size, np.uint16),
        ops[rows].astype(np.uint8),
        np.ones(len(rows), bool),
    )
    place = np.array([BASE], np.uint64)
    return Recording(
        catalogue,
        Samples(times.copy(), who, who, code, zeros, zeros == 0),
        accesses,
        zeros[rows],
        zeros[rows] - 1,
        Blocks(zeros[:1], place, place, zeros[:1], place, zeros[:1]),
        RunIntervals(np.arange(threads), np.zeros(threads, np.int64), np.full(threads, FOR_EVER)),
    )


def analysed(made, line_size=None, **options):
    return Profile(classify_recording(made, Options(line_size=line_size, **options), silent))


def own_slot(thread, times, random):
    return 8 * thread


def crowded(samples, threads=80, objects=2000, instructions=20_000):
    """More of everything than a page holds, with long names. Thirty objects are contended."""

    def behaviour(thread, times, random):
        contended = random.random(len(times)) < 0.6
        which = np.where(contended, *(random.integers(n, size=len(times)) for n in (30, objects)))
        offsets = (which << 16) + np.where(contended, thread % 64, 64 + 128 * thread)
        busy = random.integers(4, size=len(times)) * 200 + which
        return (
            offsets,
            UPDATE,
            np.where(contended, busy, random.integers(instructions, size=len(times))),
        )

    made = recording(behaviour, threads, samples // threads, size=1)
    generic = "<std::vector<int>>" * 20
    frames = [
        Frame(f"f{n // 100}{generic}", f"{n // 100}.cpp", n % 100 + 1, False)
        for n in range(instructions)
    ]
    text = SourceFile(
        dict.fromkeys(range(1, 101), "a[i] = b < c && d > e ? f->g : h; " * 14), False
    )
    catalogue = replace(
        made.catalogue,
        code=[InstructionInfo(n, "crowded", n, n // 100, [f], False) for n, f in enumerate(frames)],
        objects=[DataObject("global", f"data{n}{generic}", False) for n in range(objects)],
        sources={frame.file: text for frame in frames},
        disassembly={
            start // 100: [
                Disassembled(n, 1, "vaddpd 0x40(%rax,%rbx,8), %ymm0, %ymm1", *frames[n][1:3])
                for n in range(start, start + 100)
            ]
            for start in range(0, instructions, 100)
        },
    )
    numbers, zeros = np.arange(objects, dtype=np.int32), np.zeros(objects, np.int32)
    starts = (BASE + (numbers << 16)).astype(np.uint64)
    return replace(
        made,
        catalogue=catalogue,
        blocks=Blocks(numbers, starts, np.full(objects, 1 << 16, np.uint64), zeros, starts, zeros),
        access_blocks=((made.accesses.address - BASE) >> 16).astype(np.int32),
    )

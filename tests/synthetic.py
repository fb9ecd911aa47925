"""Recordings made up from a description of what each thread does.

A behaviour is a function of a thread's number, the times of its samples and a random generator. It
returns the offset that each sample accesses in one variable, or a negative one for no access. It
may instead return a tuple of the offsets, their ops and, if it likes, their instructions. A single
value stands for all the samples.
"""

from dataclasses import replace

import numpy as np

from hwcount._util.progress import silent
from hwcount.analysis.classified import classify_recording
from hwcount.analysis.options import Options
from hwcount.data.access_ops import READ, UPDATE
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
PHASE_FUNCTIONS = ("work_alone", "read_together", "write_together")


def own_slot(thread, times, random):
    return 8 * thread


def own_line(thread, times, random):
    return 64 * thread


def no_access(thread, times, random):
    return -1


def random_elements(offset_of):
    """Returns a behaviour that picks among 8,192 elements, each at `offset_of(thread, index)`."""

    def behaviour(thread, times, random):
        return offset_of(thread, random.integers(8192, size=len(times)))

    return behaviour


def _complete(offsets, ops=UPDATE, instructions=0):
    return offsets, ops, instructions


def _sample_table(behaviour, threads, samples, seed):
    """Returns the time, thread, offset, op and instruction of each sample, in order of time."""
    random = np.random.default_rng(seed)
    parts = []
    for thread in range(threads):
        period = MS + 13_000 * (thread % 3)  # they differ a little, as the real timers' do
        times = np.arange(samples) * period + random.integers(MS)
        done = behaviour(thread, times, random)
        columns = _complete(*done) if isinstance(done, tuple) else _complete(done)
        parts.append(np.broadcast_arrays(times, thread, *columns))
    table = np.concatenate(parts, axis=1)
    return table[:, np.argsort(table[0], kind="stable")]


def _catalogue(threads, samples, instructions, run_details):
    """Instruction n is on line n + 1, and each function has two instructions."""
    run = Run(
        source="timer",
        capabilities=Capabilities(Evidence.CLOCK_SAMPLES),
        machine="x86_64",
        command=["made-up"],
        status=0,
        seconds=samples / 1000,
        user_seconds=None,
        typical_gap_ns=MS,
        cpus=threads,
        nodes=[0] * threads,
        line_size=64,
        lost=0,
        throttled=0,
        notes=[],
    )
    code = []
    for number in range(instructions):
        frames = [Frame("work", "w.c", number + 1, False)]
        code.append(InstructionInfo(0x1000 + number, "made-up", number, number // 2, frames, False))
    return Catalogue(
        run=replace(run, **run_details),
        threads=[Thread(100, 101 + thread) for thread in range(threads)],
        code=code,
        call_chains=[()],
        objects=[DataObject("global", "data", False)],
        layouts=[],
        sources={"w.c": SourceFile({1: "data[i]++; // [red]\x1b[2J"}, False)},
    )


def _blocks(count, size):
    """Returns a block for each object, one after another from BASE."""
    numbers = np.arange(count, dtype=np.int32)
    zeros = np.zeros(count, np.int32)
    starts = (BASE + size * numbers).astype(np.uint64)
    sizes = np.full(count, size, np.uint64)
    return Blocks(numbers, starts, sizes, memory=zeros, position=starts, allocation=zeros)


def recording(behaviour, threads=2, samples=1000, size=8, seed=0, **run_details):
    """Each thread is always on a CPU, and is sampled `samples` times, about once a millisecond."""
    times, thread, offsets, ops, code = _sample_table(behaviour, threads, samples, seed)
    thread = thread.astype(np.int32)
    code = code.astype(np.int32)
    rows = np.flatnonzero(offsets >= 0)
    return Recording(
        catalogue=_catalogue(threads, samples, code.max() + 1, run_details),
        samples=Samples(
            time=times.copy(),
            thread=thread,
            cpu=thread,
            code=code,
            callers=np.zeros(len(times), np.int32),
            understood=np.ones(len(times), bool),
        ),
        accesses=Accesses(
            sample=rows.astype(np.int32),
            code=code[rows],
            address=(BASE + offsets[rows]).astype(np.uint64),
            size=np.full(len(rows), size, np.uint16),
            op=ops[rows].astype(np.uint8),
            charged=np.ones(len(rows), bool),
        ),
        access_blocks=np.zeros(len(rows), np.int32),
        access_paths=np.full(len(rows), -1, np.int32),
        blocks=_blocks(count=1, size=BASE),
        run_intervals=RunIntervals(
            np.arange(threads), np.zeros(threads, np.int64), np.full(threads, FOR_EVER)
        ),
    )


def with_catalogue(made, **changes):
    return replace(made, catalogue=replace(made.catalogue, **changes))


def split_into_objects(made, names, size):
    """Returns the recording with its one variable cut into globals of `size` bytes."""
    made = with_catalogue(made, objects=[DataObject("global", name, False) for name in names])
    access_blocks = ((made.accesses.address - BASE) // size).astype(np.int32)
    return replace(made, blocks=_blocks(len(names), size), access_blocks=access_blocks)


def analysed(made, line_size=None, **options):
    return Profile(classify_recording(made, Options(line_size=line_size, **options), silent))


def three_phases(suffix=""):
    """Returns a run in which two threads work alone, read together and then write together.

    Each phase has its own function, on line 10, 20 or 30. Every name ends in `suffix`.
    """

    def behaviour(thread, times, random):
        phase = np.arange(len(times)) * 3 // len(times)
        offsets = np.choose(phase, (4096 + 128 * thread, 1024, 8 * thread))
        return offsets, np.where(phase == 1, READ, UPDATE), phase

    program = f"phases{suffix}"
    file = f"src/{program}.c"
    code = []
    lines = {}
    disassembly = {}
    for phase, function in enumerate(PHASE_FUNCTIONS):
        line = 10 * (phase + 1)
        offset = 16 * phase
        frames = [Frame(function + suffix, file, line, False)]
        code.append(InstructionInfo(0xF0 + offset, program, offset, phase, frames, False))
        lines[line] = f"step{phase}();{suffix}"
        disassembly[phase] = [Disassembled(offset, 4, f"add ${phase}, (%rax){suffix}", file, line)]
    return with_catalogue(
        recording(behaviour, samples=1500, command=[program], notes=[f"noted{suffix}"]),
        code=code,
        objects=[DataObject("global", f"data{suffix}", False)],
        sources={file: SourceFile(lines, False)},
        disassembly=disassembly,
    )


def crowded(samples, threads=80, objects=2000, instructions=20_000):
    """Returns more of everything than a page holds, with long names. 30 objects are contended."""
    object_size = 1 << 16
    function_size = 100
    template = "<std::vector<int>>" * 20

    def behaviour(thread, times, random):
        def choose_among(count):
            return random.integers(count, size=len(times))

        contended = random.random(len(times)) < 0.6
        chosen = np.where(contended, choose_among(30), choose_among(objects))
        offsets = chosen * object_size + np.where(contended, thread % 64, 64 + 128 * thread)
        busy_code = choose_among(4) * 2 * function_size + chosen
        return offsets, UPDATE, np.where(contended, busy_code, choose_among(instructions))

    long_line = "a[i] = b < c && d > e ? f->g : h; " * 14
    source = SourceFile(dict.fromkeys(range(1, function_size + 1), long_line), False)
    code = []
    sources = {}
    disassembly = {}
    for offset in range(instructions):
        function, index = divmod(offset, function_size)
        frame = Frame(f"f{function}{template}", f"{function}.cpp", index + 1, False)
        code.append(InstructionInfo(offset, "crowded", offset, function, [frame], False))
        sources[frame.file] = source
        text = "vaddpd 0x40(%rax,%rbx,8), %ymm0, %ymm1"
        instruction = Disassembled(offset, 1, text, frame.file, frame.line)
        disassembly.setdefault(function, []).append(instruction)

    made = recording(behaviour, threads, samples // threads, size=1)
    made = with_catalogue(made, code=code, sources=sources, disassembly=disassembly)
    names = [f"data{number}{template}" for number in range(objects)]
    return split_into_objects(made, names, object_size)

"""Writing perf.data files, in the pipe form or the file form."""

import struct

import numpy as np
import zstandard

from hwcount.kernel.perf.attr import Attr, Flag, Sample
from hwcount.sources.addresses.from_hardware import EXACT_IP
from hwcount.sources.live.sampler import WHO_AND_WHEN

L1_LOAD, HITM_LOAD, STORE, MISSED_STORE = 0x10268100142, 0x10668800842, 0x1E05080144, 0x1E05080184
MEMORY = WHO_AND_WHEN | Sample.ADDR | Sample.WEIGHT_STRUCT | Sample.DATA_SRC
ATTR = Attr(4, 0x1CD, Flag.SAMPLE_ID_ALL | 3 * Flag.PRECISE, 1000, MEMORY)
PID = 100
SAMPLE = np.dtype(
    [("type", "u4"), ("misc", "u2"), ("size", "u2"), ("ip", "u8"), ("pid", "u4"), ("tid", "u4")]
    + [(name, "u8") for name in ("time", "address", "cpu", "latency", "source")]
)


def record(kind, body, misc=0):
    body += bytes(-len(body) % 8)
    return struct.pack("=IHH", kind, misc, 8 + len(body)) + body


def mapping(start, size, offset, path, rights=5, build_id=None):
    file = struct.pack("=B3x20s", len(build_id), build_id) if build_id else bytes(24)
    name = str(path).encode() + bytes(8 - len(str(path).encode()) % 8)
    body = (
        struct.pack("=IIQQQ", PID, PID, start, size, offset) + file + struct.pack("=II", rights, 2)
    )
    return record(10, body + name + struct.pack("=IIQQ", PID, PID, 0, 0), 2 | bool(build_id) << 14)


def contention(count, address, stride, ip=0x401000, sources=(HITM_LOAD, MISSED_STORE), threads=2):
    """Threads that each load and store their own `address + stride * thread`."""
    random, samples = np.random.default_rng(1), np.zeros(count, SAMPLE)
    thread = random.integers(threads, size=count)
    samples[["type", "misc", "size", "ip", "pid", "latency"]] = (
        9,
        2 | EXACT_IP,
        SAMPLE.itemsize,
        ip,
        PID,
        100,
    )
    samples["tid"], samples["cpu"] = PID + 1 + thread, thread
    samples["time"] = 10**9 + np.cumsum(random.integers(1, 100_000, count))
    samples["address"], samples["source"] = address + stride * thread, random.choice(sources, count)
    return samples


def compressed(records, piece=1000):
    packed = zstandard.compress(records)
    pieces = [packed[start : start + piece] for start in range(0, len(packed), piece)]
    return b"".join(struct.pack("=IHH", 81, 0, 8 + len(some)) + some for some in pieces)


def _text(text):
    return struct.pack("=I64s", 64, text.encode())


def _attr(attr, size):
    packed = attr.pack().ljust(size, b"\0")[:size]
    return packed[:4] + struct.pack("=I", size) + packed[8:]


def pipe_form(records, attr=ATTR, attr_size=128, machine="x86_64", cpu="GenuineIntel,6,158,10"):
    features = [record(80, struct.pack("=Q", n) + _text(t)) for n, t in ((6, machine), (9, cpu))]
    head = [b"PERFILE2", struct.pack("=Q", 16), record(64, _attr(attr, attr_size)), *features]
    return b"".join([*head, records])


def file_form(records, attr=ATTR, attr_size=128, machine="x86_64", cpus=2):
    attrs = _attr(attr, attr_size) + bytes(16)
    start, cpu_list = 104 + len(attrs), _text(f"0-{cpus - 1}")
    features = {
        6: _text(machine),
        7: struct.pack("=II", cpus, cpus),
        14: struct.pack("=IIQQ", 1, 0, 0, 0) + cpu_list,
    }
    sections, at = b"", start + len(records) + 16 * len(features)
    for content in features.values():
        sections, at = sections + struct.pack("=QQ", at, len(content)), at + len(content)
    sizes = (104, len(attrs), 104, len(attrs), start, len(records), 0, 0)
    header = b"PERFILE2" + struct.pack("=8Q4Q", *sizes, sum(1 << n for n in features), 0, 0, 0)
    return b"".join([header, attrs, records, sections, *features.values()])

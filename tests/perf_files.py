"""Writing perf.data files, in the pipe form or the file form."""

import mmap
import struct

import numpy as np
import zstandard

from hwcount.kernel.perf.attr import Attr, Flag, Sample
from hwcount.sources.addresses.from_hardware import EXACT_IP
from hwcount.sources.live.sampler import WHO_AND_WHEN

# perf's data source words.
L1_LOAD = 0x10268100142
HITM_LOAD = 0x10668800842
STORE = 0x1E05080144
MISSED_STORE = 0x1E05080184

MEMORY = WHO_AND_WHEN | Sample.ADDR | Sample.WEIGHT_STRUCT | Sample.DATA_SRC
ATTR = Attr(4, 0x1CD, Flag.SAMPLE_ID_ALL | 3 * Flag.PRECISE, 1000, MEMORY)
PID = 100
# Types of record, bits of their `misc`, and numbers of features.
_SAMPLE, _MMAP2, _ATTR, _FEATURE, _COMPRESSED = 9, 10, 64, 80, 81
_USER_MODE, _HAS_BUILD_ID = 2, 1 << 14
_ARCH, _CPU_COUNTS, _CPUID, _NUMA = 6, 7, 9, 14
_FILE_HEADER_BYTES, _SECTION_BYTES = 104, 16
SAMPLE = np.dtype(
    [("type", "u4"), ("misc", "u2"), ("size", "u2"), ("ip", "u8"), ("pid", "u4"), ("tid", "u4")]
    + [(name, "u8") for name in ("time", "address", "cpu", "latency", "source")]
)


def record(kind, body, misc=0):
    body += bytes(-len(body) % 8)
    return struct.pack("=IHH", kind, misc, 8 + len(body)) + body


def mapping(start, size, offset, path, rights=5, build_id=None):
    misc, file = _USER_MODE, bytes(24)
    if build_id:
        misc |= _HAS_BUILD_ID
        file = struct.pack("=B3x20s", len(build_id), build_id)
    name = str(path).encode()
    parts = [
        struct.pack("=IIQQQ", PID, PID, start, size, offset),
        file,
        struct.pack("=II", rights, mmap.MAP_PRIVATE),
        name + bytes(8 - len(name) % 8),
        struct.pack("=IIQQ", PID, PID, 0, 0),  # the thread, the time and the CPU
    ]
    return record(_MMAP2, b"".join(parts), misc)


def contention(count, address, stride, ip=0x401000, sources=(HITM_LOAD, MISSED_STORE), threads=2):
    """Returns samples of threads that each load and store their own `address + stride * thread`."""
    random = np.random.default_rng(1)
    thread = random.integers(threads, size=count)
    samples = np.zeros(count, SAMPLE)
    samples[["type", "misc", "size"]] = (_SAMPLE, _USER_MODE | EXACT_IP, SAMPLE.itemsize)
    samples[["ip", "pid", "latency"]] = (ip, PID, 100)
    samples["tid"] = PID + 1 + thread
    samples["cpu"] = thread
    samples["time"] = 10**9 + np.cumsum(random.integers(1, 100_000, count))
    samples["address"] = address + stride * thread
    samples["source"] = random.choice(sources, count)
    return samples


def compressed(records, piece=1000):
    packed = zstandard.compress(records)
    pieces = [packed[start : start + piece] for start in range(0, len(packed), piece)]
    return b"".join(struct.pack("=IHH", _COMPRESSED, 0, 8 + len(some)) + some for some in pieces)


def _text(text):
    return struct.pack("=I64s", 64, text.encode())


def _attr(attr, size):
    packed = attr.pack().ljust(size, b"\0")[:size]
    return packed[:4] + struct.pack("=I", size) + packed[8:]


def pipe_form(records, attr=ATTR, attr_size=128, machine="x86_64", cpu="GenuineIntel,6,158,10"):
    parts = [
        b"PERFILE2",
        struct.pack("=Q", 16),
        record(_ATTR, _attr(attr, attr_size)),
        record(_FEATURE, struct.pack("=Q", _ARCH) + _text(machine)),
        record(_FEATURE, struct.pack("=Q", _CPUID) + _text(cpu)),
        records,
    ]
    return b"".join(parts)


def file_form(records, attr=ATTR, attr_size=128, machine="x86_64", cpus=2):
    attrs = _attr(attr, attr_size) + bytes(_SECTION_BYTES)  # with no ids
    features = {
        _ARCH: _text(machine),
        _CPU_COUNTS: struct.pack("=II", cpus, cpus),
        _NUMA: struct.pack("=IIQQ", 1, 0, 0, 0) + _text(f"0-{cpus - 1}"),
    }
    records_at = _FILE_HEADER_BYTES + len(attrs)
    feature_at = records_at + len(records) + _SECTION_BYTES * len(features)
    feature_table = b""
    for content in features.values():
        feature_table += struct.pack("=QQ", feature_at, len(content))
        feature_at += len(content)
    header = [
        b"PERFILE2",
        struct.pack("=QQ", _FILE_HEADER_BYTES, len(attrs)),
        struct.pack("=QQ", _FILE_HEADER_BYTES, len(attrs)),  # the section of events
        struct.pack("=QQ16x", records_at, len(records)),
        struct.pack("=Q24x", sum(1 << number for number in features)),
    ]
    return b"".join([*header, attrs, records, feature_table, *features.values()])

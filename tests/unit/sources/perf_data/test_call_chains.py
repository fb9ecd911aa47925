"""The chains of callers that `perf record -g` takes from the kernel."""

import struct
from dataclasses import replace

import pytest
from perf_files import ATTR, contention, mapping, pipe_form, record
from source_support import load_perf_data

CALL_CHAIN = 1 << 5
KERNEL_MARK, USER_MARK = 2**64 - 128, 2**64 - 512
FIELDS_BEFORE_CHAIN = 48  # bytes


def with_chain(sample, chain):
    whole = sample.tobytes()
    entries = struct.pack(f"={1 + len(chain)}Q", len(chain), *chain)
    body = whole[8:FIELDS_BEFORE_CHAIN] + entries + whole[FIELDS_BEFORE_CHAIN:]
    return record(sample["type"], body, sample["misc"])


def test_a_chain_is_followed_as_far_as_it_stays_in_code(folder):
    chains = [
        [KERNEL_MARK, 2**64 - 2**30, USER_MARK, 0x401000, 0x402001, 0x403001, 0x99, 0x404001],
        [USER_MARK, 0x401000, 0x405001],
        [USER_MARK, 0x401000, 0x405001],
        [],
    ]
    samples = contention(4000, 0x7000_0000, 8)
    records = mapping(0x400000, 0x10000, 0, "/nowhere/app")
    records += b"".join(with_chain(one, chains[n % 4]) for n, one in enumerate(samples))
    attr = replace(ATTR, sample_type=ATTR.sample_type | CALL_CHAIN)
    stacks = load_perf_data(folder, pipe_form(records, attr)).findings[0].stacks
    shares = {tuple(frame.function for frame in stack.frames): stack.share for stack in stacks}
    expected = {
        ("app+0x1000", "app+0x2000", "app+0x3000"): 0.25,
        ("app+0x1000", "app+0x5000"): 0.5,
        ("app+0x1000",): 0.25,
    }
    assert shares == pytest.approx(expected, abs=0.01)
    assert all(stack.truncated for stack in stacks)

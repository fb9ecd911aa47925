"""Which way a sample came to a join, by what its registers show."""

import ctypes
import itertools
import mmap

import numpy as np
import pytest
from assembling import START, Assembler

from hwcount.decoding.address_plans import plan_addresses
from hwcount.decoding.joins import path_through_access
from hwcount.decoding.paths import Function
from hwcount.decoding.x86_64_capstone import CapstoneX86_64

UPDATE = "add dword ptr [rsi], 1"
IS_KNOWN = {
    f"test edi, edi; je here; {UPDATE}; here: ret": True,
    f"test edi, edi; je here; lock {UPDATE}; here: ret": True,
    f"test edi, edi; je 1f; {UPDATE}; here: ret; 1: inc rax; jmp here": True,
    f"jmp 2f; .nops 7; 1: {UPDATE}; here: ret; 2: test dh, 4; jne 1b; jmp here": True,
    "test edi, edi; je here; inc rax; here: ret": False,  # no access
    f"test edi, edi; je here; mov edi, 0; {UPDATE}; here: ret": False,
    f"test edi, edi; je 1f; {UPDATE}; here: ret; 1: mov dil, 1; jmp here": False,
    f"test edi, edi; je 1f; {UPDATE}; here: ret; 1: call rax; jmp here": False,
    f"test eax, eax; je here; test edi, edi; je here; {UPDATE}; here: ret": False,
    f"cmp dword ptr [rdi], 0; je here; {UPDATE}; here: ret": False,
    f"test edi, edi; je 1f; {UPDATE}; here: dec rax; jne here; 1: ret": False,  # a loop's head
    f"test eax, eax; jne 1f; test edi, edi; 1: je here; {UPDATE}; here: ret": False,
    f"je 1f; jmp rax; 1: test edi, edi; je here; {UPDATE}; here: ret": False,  # a jump table
    f"je 1f; notrack jmp [rax]; 1: test edi, edi; je here; {UPDATE}; here: ret": False,
}
COMPARISONS = ["cmp rdi, rdx", "cmp edi, -1", "cmp dx, di", "cmp dh, 0x80", "test dil, dl"]
JUMPS = ["je", "jne", "ja", "jae", "jb", "jbe", "jg", "jge", "jl", "jle", "js", "jns"]
VALUES = [0, 1, 0x7F, 0x80, 0x8000, 0xFFFF, 1 << 31, (1 << 32) - 1, 1 << 63, (1 << 64) - 1]


@pytest.fixture(params=["iced", "capstone"])
def way_in(request, tmp_path):
    assembler = Assembler("x86_64", tmp_path)
    architecture = CapstoneX86_64() if request.param == "capstone" else assembler.architecture

    def find(text):
        code, ip = assembler.assemble(text)
        way = path_through_access(architecture, Function(architecture, code, START), ip)
        return code, way, way and plan_addresses(architecture, way.path, False)

    return find


@pytest.mark.parametrize(("text", "is_known"), IS_KNOWN.items())
def test_a_way_is_known_only_if_no_other_could_look_like_it(way_in, text, is_known):
    _, way, plan = way_in(text)
    assert bool(way) == is_known
    assert not way or (plan.understood and plan.charged.size == 4)


def updates_when_run(code, pairs):
    """Returns whether the code updated [rsi], for each pair of rdi and rdx."""
    with mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC) as page:
        page.write(code)
        signature = ctypes.CFUNCTYPE(None, ctypes.c_uint64, ctypes.c_void_p, ctypes.c_uint64)
        function = signature(ctypes.addressof(ctypes.c_char.from_buffer(page)))
        counts = [ctypes.c_int() for _ in pairs]
        for (rdi, rdx), count in zip(pairs, counts, strict=True):
            function(rdi, ctypes.byref(count), rdx)
    return [count.value == 1 for count in counts]


@pytest.mark.parametrize("comparison", COMPARISONS)
def test_conditions_agree_with_the_cpu(way_in, comparison):
    pairs = list(itertools.product(VALUES, repeat=2))
    registers = dict(zip(("rdi", "rdx"), np.array(pairs, np.uint64).T, strict=True))
    shapes = [f"{{}} here; {UPDATE}; here: ret", f"{{}} 1f; jmp here; 1: {UPDATE}; here: ret"]
    for jump, shape in itertools.product(JUMPS, shapes):
        code, way, _ = way_in(f"{comparison}; {shape.format(jump)}")
        assert way.condition.holds(registers.get).tolist() == updates_when_run(code, pairs), jump

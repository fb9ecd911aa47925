"""Loops that only wait, and their look-alikes that work."""

import pytest
from assembling import START, Assembler

from hwcount.decoding.calls import frame_pointer_height
from hwcount.decoding.paths import Function
from hwcount.decoding.spin_loops import MAX_LOOP_INSTRUCTIONS, is_spin_loop
from hwcount.decoding.x86_64_capstone import CapstoneX86_64

X86_LOOPS = {
    "mov eax, [rdi]; test eax, eax; je here": True,
    "cmp byte ptr [rip + 64], 0; je here": True,
    "mov rax, [rsp]; shl rax, 8; lea rdx, [rip + 64]; add rax, rdx; cmp [rax], rsi; jl here": True,
    "mov rax, [rsp]; add rax, rax; mov [rsp], rax; cmp [rdi], rsi; jl here": False,
    "add rax, rbx; cmp dword ptr [rdi], 0; je here": False,
    "xor ecx, ecx; mov edx, eax; add edx, esi; lock cmpxchg [rdi], edx; jne here": False,
    "pause; dec ecx; jne here": True,
    "mov rax, [rip + 64]; mov eax, [rax + 8]; cmp eax, esi; jne here": True,
    "movzx eax, byte ptr [rdi]; add rbx, 1; test al, al; je here": True,
    "mov eax, [rdi]; mov [rsp + 8], eax; mov edx, [rsp + 8]; cmp edx, 1; jne here": True,
    "mov eax, 1; xchg [rdi], eax; test eax, eax; jne here": True,
    "xor eax, eax; lock cmpxchg [rdi], edx; jne here": True,
    "cmp [rdi], rbx; jae done; rdtsc; sub eax, ecx; cmp eax, [rsi]; jbe here; done: nop": True,
    "rdtsc; sub eax, ecx; cmp eax, [rsi]; jbe here": False,  # it only passes the time
    "lea edx, [rax + 1]; lock cmpxchg [rdi], edx; jne here": False,  # an update that is retried
    "mov rdi, [rdi]; test rdi, rdi; jne here": False,  # a walk along a list
    "add rdi, 1; cmp byte ptr [rdi], 0; jne here": False,  # a search
    "mov rax, [rdi]; add rbx, 1; cmp rbx, rsi; jne here": False,  # it ends by its count
    "add qword ptr [rsi], 1; cmp dword ptr [rdi], 0; je here": False,  # work until a flag is set
    "imul rax, rbx; cmp dword ptr [rdi], 0; je here": False,
    "lea rax, [rax + 2 * rax + 1]; cmp dword ptr [rdi], 0; je here": False,
    "xor rax, rbx; shl rax, 3; cmp dword ptr [rdi], 0; je here": False,
}
ARM_LOOPS = {
    "ldar w1, [x0]; cbz w1, here": True,
    "yield; subs x1, x1, #1; b.ne here": True,
    "ldr x1, [x0]; add x2, x2, #1; cmp x1, x3; b.lt here": True,
    "ldr x0, [x0]; cbnz x0, here": False,
    "ldaxr w1, [x0]; add w1, w1, #1; stlxr w2, w1, [x0]; cbnz w2, here": False,
}


@pytest.mark.parametrize(
    ("decoder", "text", "spins"),
    [(decoder, *case) for decoder in ("x86_64", "capstone") for case in X86_LOOPS.items()]
    + [("aarch64", *case) for case in ARM_LOOPS.items()],
)
def test_loops(tmp_path, decoder, text, spins):
    assembler = Assembler("aarch64" if decoder == "aarch64" else "x86_64", tmp_path)
    architecture = CapstoneX86_64() if decoder == "capstone" else assembler.architecture
    code, ip = assembler.assemble(f"here: {text}; ret")
    loop = Function(architecture, code, START).shortest_loop(ip, MAX_LOOP_INSTRUCTIONS)
    assert loop and is_spin_loop(architecture, loop, has_frame_pointer=False) == spins


@pytest.mark.parametrize(
    ("prologue", "height"),
    [
        ("push rbp; mov rbp, rsp; push rbx; sub rsp, 40; test edi, edi; jne here; pop rbx", 48),
        ("test edi, edi; je here; push rbp; mov rbp, rsp", 0),
        ("push rbp; mov rbp, rsp; and rsp, -32", None),
    ],
)
def test_the_frame_pointer_follows_from_the_prologue(tmp_path, prologue, height):
    assembler = Assembler("x86_64", tmp_path)
    code, end = assembler.assemble(prologue)

    def read(address, size):
        return code[address - START :][:size]

    assert frame_pointer_height(assembler.architecture, read, START, end) == height

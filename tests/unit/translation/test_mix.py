"""What x86-64 instructions add to the instruction mix."""

import pytest

from hwcount.kernel.shared.count_kinds import Mix
from hwcount.launch.translated import why_not_translated

if reason := why_not_translated():
    pytest.skip(reason, allow_module_level=True)

from hwcount.translation.instructions import describe


def packed(precision, operations):
    own = {f"{precision}_operations": operations, f"{precision}_vector_instructions": 1}
    return {"fp_instructions": 1, "vector_instructions": 1, **own}


INSTRUCTIONS = {
    "nop": ("90", Mix()),
    "lea 8(%rdi), %rax": ("488d4708", Mix()),
    "prefetcht0 (%rdi)": ("0f180f", Mix()),
    "syscall": ("0f05", Mix()),
    "mov (%rdi), %rax": ("488b07", Mix(loads=1)),
    "lock xadd %eax, (%rdi)": ("f00fc107", Mix(loads=1, stores=1)),
    "push %rbx": ("53", Mix(stores=1)),
    "rep movsb": ("f3a4", Mix(loads=1, stores=1)),
    "ret": ("c3", Mix(loads=1, branches=1)),
    "call *(%rax)": ("ff10", Mix(loads=1, stores=1, branches=1)),
    "jne .": ("75fe", Mix(branches=1, conditional_branches=1)),
    "jrcxz .": ("e3fe", Mix(branches=1, conditional_branches=1)),
    "cmovne %rax, %rbx": ("480f45d8", Mix()),
    "addsd (%rdi), %xmm0": ("f20f5807", Mix(loads=1, fp_instructions=1, dp_operations=1)),
    "vfmadd231ss %xmm0, %xmm1, %xmm2": ("c4e271b9d0", Mix(fp_instructions=1, sp_operations=2)),
    "vfnmsub213pd %zmm0, %zmm1, %zmm2": ("62f2f548aed0", Mix(**packed("dp", 16))),
    "vfmaddsub132ps %ymm0, %ymm1, %ymm2": ("c4e27596d0", Mix(**packed("sp", 16))),
    "vmulps (%rdi){1to16}, %zmm1, %zmm2": ("62f174585917", Mix(loads=1, **packed("sp", 16))),
    "vrsqrt14pd %ymm0, %ymm1": ("62f2fd284ec8", Mix(**packed("dp", 4))),
    "minps %xmm0, %xmm1": ("0f5dc8", Mix(**packed("sp", 4))),
    "vaddph %ymm0, %ymm1, %ymm2": (
        "62f5742858d0",
        Mix(fp_instructions=1, other_fp_operations=16, vector_instructions=1),
    ),
    "fmulp": ("dec9", Mix(fp_instructions=1, other_fp_operations=1)),
    "fxch": ("d9c9", Mix()),
    "ucomisd %xmm0, %xmm1": ("660f2ec8", Mix()),
    "cvtsi2sd %eax, %xmm0": ("f20f2ac0", Mix()),
    "cvttsd2si %xmm0, %eax": ("f20f2cc0", Mix()),
    "roundsd $1, %xmm0, %xmm1": ("660f3a0bc801", Mix()),
    "pxor %xmm0, %xmm0": ("660fefc0", Mix()),
    "vmovupd %ymm0, (%rdi)": ("c5fd1107", Mix(stores=1)),
    "vzeroupper": ("c5f877", Mix()),
    "pxor %xmm0, %xmm1": ("660fefc8", Mix(vector_instructions=1)),
    "vpaddd %ymm0, %ymm1, %ymm2": ("c5f5fed0", Mix(vector_instructions=1)),
    "pminsd %xmm0, %xmm1": ("660f3839c8", Mix(vector_instructions=1)),
    "vcvtps2pd %xmm0, %ymm1": ("c5fc5ac8", Mix(vector_instructions=1)),
    "vbroadcastsd (%rdi), %ymm0": ("c4e27d1907", Mix(loads=1)),
}


@pytest.mark.parametrize("text", INSTRUCTIONS)
def test_an_instruction_s_mix(text):
    code, expected = INSTRUCTIONS[text]
    assert describe(bytes.fromhex(code)).mix == expected

"""Both architectures, against what the GNU assembler makes of known instructions."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from assembling import START, Assembler

from hwcount.data.access_ops import READ, UPDATE, WRITE
from hwcount.decoding.address_plans import plan_addresses
from hwcount.decoding.formulas import Evaluated, Evaluator
from hwcount.decoding.paths import path_in_fragment


@dataclass
class OneSample:
    """This is a `SampledState`. A register that is not given holds an arbitrary value."""

    registers: dict
    memory: dict = field(default_factory=dict)

    def __len__(self):
        return 1

    def register(self, name):
        return np.array([self.registers.get(name, 0x7777000) % 2**64], np.uint64)

    def content(self, formula, address):
        value = self.memory.get(int(address.values[0])) if formula.on_stack_now else None
        return Evaluated(np.array([value or 0], np.uint64), address.valid & (value is not None))


def resolve(access, sample):
    """Returns the address, size and op of an access in this sample, if they can be had."""
    if access is None:
        return None
    address, valid = Evaluator(sample)(access.address)
    return (int(address[0]), access.size, access.op) if valid[0] else None


@pytest.fixture
def x86(tmp_path):
    return Assembler("x86_64", tmp_path)


@pytest.fixture
def arm(tmp_path):
    return Assembler("aarch64", tmp_path)


# The registers are those at the sample, after the instructions.
X86_REGISTERS = {"rbx": 0x5000, "rcx": 3, "rsi": 0x6000, "rdi": 0x9000, "rsp": 0x8000}
ARM_REGISTERS = {"x1": 0x5000, "x2": 3, "x3": 0xFFFFFFFF, "sp": 0x8000}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mov rax, [rbx+rcx*8+16]", (0x5028, 8, READ)),
        ("mov [rbx-1], ah", (0x4FFF, 1, WRITE)),
        ("inc word ptr [rbx]", (0x5000, 2, UPDATE)),
        ("movups [rbx], xmm0", (0x5000, 16, WRITE)),
        ("vmovsd [rbx], xmm0", (0x5000, 8, WRITE)),
        ("vmovdqa [rbx], ymm0", (0x5000, 32, WRITE)),
        ("vmovups [rbx+64], zmm0", (0x5040, 64, WRITE)),
        ("movq [rbx], xmm0", (0x5000, 8, WRITE)),
        ("fstp qword ptr [rbx]", (0x5000, 8, WRITE)),
        ("lock cmpxchg [rbx], edx", (0x5000, 4, UPDATE)),
        ("xchg [rbx], rdx", (0x5000, 8, UPDATE)),
        ("addsd xmm0, [rip+0x100]", (START + 8 + 0x100, 8, READ)),
        ("push qword ptr [rbx]", (0x5000, 8, READ)),
        ("mov [rbx], eax; mfence", (0x5000, 4, WRITE)),
        ("1: cmp dword ptr [rbx], 0; jne 1b", (0x5000, 4, READ)),
        ("nop; here: rep stosq", (0x9000, 8, WRITE)),
        ("mov rax, [rbx]; here: add rax, 1; mov [rbx], rax", (0x5000, 8, UPDATE)),
        ("lea rax, [rbx+8]; mov rax, [rax]", (0x5008, 8, READ)),
        ("movsxd rax, ecx; shl rax, 4; add rax, rbx; mov eax, [rax]", (0x5030, 4, READ)),
        ("mov rax, rcx; imul rax, rax, 24; movzx eax, byte ptr [rbx+rax]", (0x5048, 1, READ)),
        ("mov rsi, rax; add rsi, 32; mov rax, [rax]", (0x5FE0, 8, READ)),
        ("mov [rsp+8], rbx; mov rax, [rsp+8]; mov rax, [rax]", (0x5000, 8, READ)),
    ],
)
def test_x86_charged_access(x86, text, expected):
    assert resolve(x86.plan(text).charged, OneSample(X86_REGISTERS)) == expected


@pytest.mark.parametrize(
    ("text", "understood"),
    [
        ("lea rax, [rbx]", True),
        ("nop dword ptr [rax]", True),
        ("prefetcht0 [rbx]", True),
        ("mov rax, fs:[rbx]", True),
        ("mov rax, [rax+8]", False),
        ("mov rax, rbx; cmovz rax, rcx; mov rax, [rax]", False),
        ("mov rax, rbx; mov al, 1; mov rax, [rax]", False),
        ("mov rax, rbx; call rdx; mov rax, [rax]", False),
        ("jz 1f; mov rax, rbx; 1: mov rax, [rax]", False),
        ("vpgatherdd ymm0, [rbx+ymm1*4], ymm2", False),
    ],
)
def test_x86_guesses_no_address(x86, text, understood):
    plan = x86.plan(text)
    assert (plan.charged, plan.understood) == (None, understood)


def load_base(plan, registers):
    return plan.load_base and int(Evaluator(OneSample(registers))(plan.load_base).values[0])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cmovb rax, r8; mov eax, [rbx+rax*4]", 0x5000),
        ("mov rax, [rbx+rax*8+64]", 0x5040),
        ("mov eax, [rbx+rax*4-4]", 0x5000),
        ("movzx eax, byte ptr [rax+rbx]", 0x5000),
        ("shl rax, 4; add rax, rbx; mov rax, [rax+8]", 0x5008),
        ("mov eax, [rax*4+0x404040]", 0x404040),
        ("mov rax, [rax+0x404040]", None),
        ("mov rax, [rax+rbx*8]", None),
        ("mov rax, [rax]", None),
        ("xchg rax, [rbx+rax*8]", None),
    ],
)
def test_x86_base_of_a_load_that_overwrites_its_index(x86, text, expected):
    plan = x86.plan(text)
    assert (plan.charged, load_base(plan, X86_REGISTERS)) == (None, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ldr w0, [x1, w0, uxtw #2]", 0x5000),
        ("ldr x0, [x1, x0, lsl #3]", 0x5000),
        ("ldr x0, [x0, x1, lsl #3]", None),
    ],
)
def test_arm_base_of_a_load_that_overwrites_its_index(arm, text, expected):
    assert load_base(arm.plan(text), ARM_REGISTERS) == expected


def test_pointer_comes_from_the_copy_of_the_stack(x86):
    plan = x86.plan("mov rax, [rbp-24]; mov rax, [rax+8]", frame_pointer=True)
    assert resolve(plan.charged, OneSample({"rbp": 0x8018}, {0x8000: 0x5000})) == (0x5008, 8, READ)
    assert resolve(plan.charged, OneSample({"rbp": 0x8018})) is None


@pytest.mark.parametrize(
    ("load", "expected"), [("[rsp+8]", (0x5000, 8, WRITE)), ("[rsi]", (0x6000, 8, READ))]
)
def test_store_takes_the_charge_only_from_a_load_of_the_frame(x86, load, expected):
    plan = x86.plan(f"mov rbx, {load}; here: mov [rbx], rdx")
    assert resolve(plan.charged, OneSample(X86_REGISTERS)) == expected


def test_nearby_store_is_kept_without_a_charge(x86):
    plan = x86.plan("mov [rbx], rax; add rbx, 8; imul eax, eax")
    assert plan.charged is None
    assert [resolve(w, OneSample(X86_REGISTERS)) for w in plan.nearby_accesses] == [
        (0x4FF8, 8, WRITE)
    ]


def test_code_without_a_known_start(x86):
    code, ip = x86.assemble("movabs rdx, 0x1122334455667788;" * 8 + "lock inc qword ptr [rbx]")
    path = path_in_fragment(x86.architecture, code[3:], START + 3, ip)
    plan = plan_addresses(x86.architecture, path, False)
    assert resolve(plan.charged, OneSample(X86_REGISTERS)) == (0x5000, 8, UPDATE)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ldr x0, [x1, #8]", (0x5008, 8, READ)),
        ("ldur w0, [x1, #-4]", (0x4FFC, 4, READ)),
        ("ldrsw x0, [x1, x2, lsl #2]", (0x500C, 4, READ)),
        ("ldr x0, [x1, w3, sxtw #3]", (0x4FF8, 8, READ)),
        ("ldrb w0, [x1, w2, uxtw]", (0x5003, 1, READ)),
        ("ldrsh x0, [x1]", (0x5000, 2, READ)),
        ("strh wzr, [x1]", (0x5000, 2, WRITE)),
        ("str x0, [x1], #8", (0x4FF8, 8, WRITE)),
        ("str x0, [x1, #16]!", (0x5000, 8, WRITE)),
        ("str q0, [x1]", (0x5000, 16, WRITE)),
        ("str s0, [x1]", (0x5000, 4, WRITE)),
        ("stp q0, q1, [x1]", (0x5000, 32, WRITE)),
        ("stp x29, x30, [x1]", (0x5000, 8, WRITE)),
        ("st1 {v0.4s, v1.4s}, [x1], x2", (0x4FFD, 32, WRITE)),
        ("st1 {v0.s}[1], [x1]", (0x5000, 4, WRITE)),
        ("ld1r {v0.2d}, [x1]", (0x5000, 8, READ)),
        ("ldar w0, [x1]", (0x5000, 4, READ)),
        ("ldaprb w0, [x1]", (0x5000, 1, READ)),
        ("stlr x0, [x1]", (0x5000, 8, WRITE)),
        ("stlxr w4, x0, [x1]", (0x5000, 8, WRITE)),
        ("ldaxr w0, [x1]; here: add w0, w0, 1; stlxr w4, w0, [x1]", (0x5000, 4, UPDATE)),
        ("ldaddal x0, x0, [x1]", (0x5000, 8, UPDATE)),
        ("staddh w0, [x1]", (0x5000, 2, UPDATE)),
        ("swpb w0, w4, [x1]", (0x5000, 1, UPDATE)),
        ("casal w0, w4, [x1]", (0x5000, 4, UPDATE)),
        ("casp x4, x5, x6, x7, [x1]", (0x5000, 16, UPDATE)),
        ("str x0, [x1]; dmb ish", (0x5000, 8, WRITE)),
        ("nop; here: ldr x1, [x1, #8]", (0x5008, 8, READ)),
        ("ldr x0, .+0x40", (START + 0x40, 8, READ)),
        ("adr x0, .+0x100; ldr x0, [x0, #8]", (START + 0x108, 8, READ)),
        ("add x0, x1, x2, lsl #4; ldr x0, [x0]", (0x5030, 8, READ)),
        ("sbfiz x0, x3, #3, #32; ldr x0, [x1, x0]", (0x4FF8, 8, READ)),
        ("str x1, [sp, #8]; ldr x0, [sp, #8]; ldr x0, [x0]", (0x5000, 8, READ)),
        ("1: ldr w0, [x1]; cbz w0, 1b", (0x5000, 4, READ)),
    ],
)
def test_arm_charged_access(arm, text, expected):
    assert resolve(arm.plan(text).charged, OneSample(ARM_REGISTERS)) == expected


@pytest.mark.parametrize(
    ("text", "understood"),
    [
        ("prfm pldl1keep, [x1]", True),
        ("ldr x0, [x0]", False),
        ("mov x0, x1; csel x0, x0, x2, eq; ldr x0, [x0]", False),
        ("mov x0, x1; movk x0, #1, lsl #16; ldr x0, [x0]", False),
        ("mov x0, x1; blr x2; ldr x0, [x0]", False),
        ("mov x0, x1; swp x2, x0, [x3]; ldr x0, [x0]", False),
        ("tbz x2, #0, 1f; mov x0, x1; 1: ldr x0, [x0]", False),
        ("st1d {z0.d}, p0, [x1]", False),
    ],
)
def test_arm_guesses_no_address(arm, text, understood):
    plan = arm.plan(text)
    assert (plan.charged, plan.understood) == (None, understood)


@pytest.mark.parametrize(("prefix", "understood"), [("lock", False), ("", True)])
def test_a_join_after_a_locked_update_is_not_taken_for_harmless(x86, prefix, understood):
    plan = x86.plan(f"test edi, edi; je here; {prefix} add qword ptr [rsi], 1; here: inc rax")
    assert (plan.charged, plan.understood) == (None, understood)


@pytest.mark.parametrize(("before_head", "is_seen"), [(".nops 9", True), ("inc rax", False)])
def test_padding_that_never_runs_does_not_hide_a_spin_s_load(x86, before_head, is_seen):
    loop = "1: pause; here: dec rcx; je 3f; 2: mov edx, [rdi]; cmp edx, 1; je 1b; 3: ret"
    plan = x86.plan(f"jmp 2f; {before_head}; {loop}")
    assert [access.size for access in plan.nearby_accesses] == [4] * is_seen

"""The mix of aarch64 instructions. Their words are those that the GNU assembler gives."""

import pytest

from hwcount.kernel.shared.count_kinds import Mix
from hwcount.kernel.shared.translated_code import READS, WRITES
from hwcount.kernel.shared.translator_channel import Traits
from hwcount.translation.aarch64_mix import decode

PLAIN, LOAD, STORE, UPDATE = Mix(), Mix(loads=1), Mix(stores=1), Mix(loads=1, stores=1)
JUMP, BRANCH = Mix(branches=1), Mix(branches=1, conditional_branches=1)
VECTOR = Mix(vector_instructions=1)


def scalar(**operations):
    return Mix(fp_instructions=1, **{f"{kind}_operations": n for kind, n in operations.items()})


def packed(**operations):
    kinds = {f"{kind}_vector_instructions": 1 for kind in operations if kind != "other_fp"}
    return scalar(**operations)._replace(vector_instructions=1, **kinds)


MIXES = [
    ("add x0, x1, x2", 0x8B020020, PLAIN),
    ("bic x0, x1, x2", 0x8A220020, PLAIN),
    ("bti c", 0xD503245F, PLAIN),
    ("brk 0", 0xD4200000, PLAIN),
    ("svc 0", 0xD4000001, PLAIN),
    ("prfm pldl1keep, [x0]", 0xF9800000, PLAIN),
    ("setf8 w0", 0x3A00080D, PLAIN),
    ("ldr x0, [x1]", 0xF9400020, LOAD),
    ("ldrsw x0, .", 0x98000000, LOAD),
    ("ldp q0, q1, [x1]", 0xAD400420, LOAD),
    ("ld4 {v0.4s-v3.4s}, [x1]", 0x4C400820, LOAD),
    ("ld1r {v0.2d}, [x1]", 0x4D40CC20, LOAD),
    ("ldaxr x0, [x1]", 0xC85FFC20, LOAD),
    ("ld1d z0.d, p0/z, [x0]", 0xA5E0A000, LOAD),
    ("stp x29, x30, [sp, -16]!", 0xA9BF7BFD, STORE),
    ("st1 {v0.2d, v1.2d}, [x1]", 0x4C00AC20, STORE),
    ("stlxr w2, x0, [x1]", 0xC802FC20, STORE),
    ("dc zva, x0", 0xD50B7420, STORE),
    ("dc civac, x0", 0xD50B7E20, PLAIN),
    ("ldaddal x0, x1, [x2]", 0xF8E00041, UPDATE),
    ("stset w0, [x2]", 0xB820305F, UPDATE),
    ("casal x0, x1, [x2]", 0xC8E0FC41, UPDATE),
    ("swp x0, x1, [x2]", 0xF8208041, UPDATE),
    ("b .", 0x14000000, JUMP),
    ("bl .", 0x94000000, JUMP),
    ("blr x0", 0xD63F0000, JUMP),
    ("ret", 0xD65F03C0, JUMP),
    ("retaa", 0xD65F0BFF, JUMP),
    ("b.ne .", 0x54000001, BRANCH),
    ("cbz x0, .", 0xB4000000, BRANCH),
    ("tbnz x0, 3, .", 0x37180000, BRANCH),
    ("brka p0.b, p1/z, p2.b", 0x25104440, PLAIN),
    ("fadd d0, d1, d2", 0x1E622820, scalar(dp=1)),
    ("fsqrt s0, s1", 0x1E21C020, scalar(sp=1)),
    ("fmaxnm h0, h1, h2", 0x1EE26820, scalar(other_fp=1)),
    ("fnmsub d0, d1, d2, d3", 0x1F628C20, scalar(dp=2)),
    ("fmla d0, d1, v2.d[1]", 0x5FC21820, scalar(dp=2)),
    ("frecpe s0, s1", 0x5EA1D820, scalar(sp=1)),
    ("fcmp d0, d1", 0x1E612000, PLAIN),
    ("fneg d0, d1", 0x1E614020, PLAIN),
    ("fcvtzs x0, d1", 0x9E780020, PLAIN),
    ("fdiv v0.2d, v1.2d, v2.2d", 0x6E62FC20, packed(dp=2)),
    ("fmul v0.2s, v1.2s, v2.2s", 0x2E22DC20, packed(sp=2)),
    ("fmla v0.4s, v1.4s, v2.s[1]", 0x4FA21020, packed(sp=8)),
    ("fadd v0.8h, v1.8h, v2.8h", 0x4E421420, packed(other_fp=8)),
    ("frsqrts v0.2d, v1.2d, v2.2d", 0x4EE2FC20, packed(dp=4)),
    ("fmlal v0.4s, v1.4h, v2.4h", 0x4E22EC20, packed(sp=8)),
    ("bfdot v0.4s, v1.8h, v2.8h", 0x6E42FC20, packed(other_fp=16)),
    ("faddp d0, v1.2d", 0x7E70D820, packed(dp=1)),
    ("fmaxv s0, v1.4s", 0x6E30F820, packed(sp=3)),
    ("fmad z0.s, p0/m, z1.s, z2.s", 0x65A28020, packed(sp=8)),
    ("fadda d0, p0, d0, z1.d", 0x65D82020, packed(dp=2)),
    ("add v0.4s, v1.4s, v2.4s", 0x4EA28420, VECTOR),
    ("fcmgt v0.2d, v1.2d, v2.2d", 0x6EE2E420, VECTOR),
    ("zip1 v0.4s, v1.4s, v2.4s", 0x4E823820, VECTOR),
    ("addv s0, v1.4s", 0x4EB1B820, VECTOR),
    ("eor v0.16b, v1.16b, v2.16b", 0x6E221C20, VECTOR),
    ("eor v0.16b, v1.16b, v1.16b", 0x6E211C20, PLAIN),
    ("mov v0.16b, v1.16b", 0x4EA11C20, PLAIN),
    ("movi v0.2d, 0", 0x6F00E400, PLAIN),
    ("umov w0, v1.b[3]", 0x0E073C20, PLAIN),
]
ACCESSES = [
    ("add x0, x1, x2", 0x8B020020, 0, Traits.NONE),
    ("ldp x0, x1, [x2]", 0xA9400440, READS, Traits.NONE),
    ("stxr w2, x0, [x1]", 0xC8027C20, WRITES, Traits.NONE),
    ("ldadd x0, x1, [x2]", 0xF8200041, READS | WRITES, Traits.NONE),
    ("ldr z0, [x0]", 0x85804000, READS, Traits.NONE),
    ("st1w z0.s, p0, [x0]", 0xE540E000, WRITES, Traits.SEEN_BY_NEW),
    ("ld1d z0.d, p0/z, [x0, z1.d]", 0xC5C1C000, READS, Traits.SEEN_BY_NEW | Traits.GATHER),
    ("dc zva, x0", 0xD50B7420, WRITES, Traits.UNSEEN),
    ("cpyfm [x0]!, [x1]!, x2!", 0x19410440, 0, Traits.STRING),
    ("setm [x0]!, x1!, x2", 0x19C24420, WRITES, Traits.STRING),
]


def decoded(word):
    return decode(word.to_bytes(4, "little"))


@pytest.mark.parametrize(("text", "word", "mix"), MIXES, ids=[row[0] for row in MIXES])
def test_mix(text, word, mix):
    assert decoded(word).mix == mix
    assert Traits.UNKNOWN not in decoded(word).traits


@pytest.mark.parametrize(
    ("text", "word", "op", "traits"), ACCESSES, ids=[row[0] for row in ACCESSES]
)
def test_accesses(text, word, op, traits):
    assert decoded(word)[1:] == (op, traits)


def test_an_unknown_instruction_says_so():
    assert decoded(0xFFFFFFFF) == (PLAIN, 0, Traits.UNKNOWN)

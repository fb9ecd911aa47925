"""What an aarch64 instruction adds to the instruction mix, with the meanings that `mix` has.

It reads capstone's text, since capstone's structured operands misreport the direction of several
loads and stores.
"""

import re

import capstone

from hwcount.kernel.shared.count_kinds import Mix
from hwcount.kernel.shared.translated_code import READS, WRITES
from hwcount.kernel.shared.translator_channel import DecodedInstruction, Traits

SVE_BYTES = 16  # QEMU is told to allow no other length

_CAPSTONE = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
_CONDITIONAL_BRANCH = re.compile(r"bc?\.(?!al|nv)..|[ct]bn?z")
_BRANCH = re.compile(r"bl?|bc?\...|[ct]bn?z|(?:bl?r|ret)(?:a[ab]z?)?")
_ATOMIC = re.compile(r"(?:ld|st)(?:add|clr|eor|set|[su]max|[su]min)|swp|cas")
# The three steps of a memcpy or a memset that the CPU does by itself.
_COPY = re.compile(r"cpyf?[pme]")
_FILL = re.compile(r"setg?[pme]")
_MOVE = re.compile(r"[fsu]?mov|movi|mvni|movprfx|ins|prf.*")
# The operations for each element of the result. As on x86-64, comparisons, conversions, rounding
# and changes of sign are not arithmetic.
_OPERATIONS = {
    re.compile(
        r"f(?:c?add|addp|subr?|abd|n?mul|mulx|divr?|(?:min|max)(?:nm)?p?|sqrt|recpe|rsqrte)"
    ): 1,
    re.compile(r"fn?m(?:add|sub|l[as]|ad|sb)|fcmla|frecps|frsqrts|b?fml[as]l[2bt]?"): 2,
    re.compile(r"bfdot|fmmla"): 4,
    re.compile(r"bfmmla"): 8,
}
_REDUCTION = re.compile(r"f(?:add|min|max)(?:nm)?v|fadda")
# A whole vector, and not one element of it.
_VECTOR = re.compile(r"\b(?:v\d+\.(?P<lanes>\d+)|z\d+\.)(?P<element>[bhsdq])(?!\[)")
_SVE_REGISTER = re.compile(r"\b[zp]\d")
_VECTOR_IN_ADDRESS = re.compile(r"\[[^]]*\bz\d")
_ELEMENT_BYTES = {"b": 1, "h": 2, "s": 4, "d": 8, "q": 16}


def _access(name: str, operands: str) -> tuple[int, Traits]:
    """Returns what the instruction does to memory."""
    if _ATOMIC.match(name):
        return READS | WRITES, Traits.NONE
    if _COPY.match(name):
        return READS | WRITES, Traits.STRING
    if _FILL.match(name):
        return WRITES, Traits.STRING
    if name == "dc" and operands.startswith(("zva", "gzva")):
        return WRITES, Traits.UNSEEN
    if not name.startswith(("ld", "st")):
        return 0, Traits.NONE
    traits = Traits.NONE
    # ldr and str move a whole register, in the ordinary way.
    if _SVE_REGISTER.search(operands) and name not in ("ldr", "str"):
        traits |= Traits.SEEN_BY_NEW
    if _VECTOR_IN_ADDRESS.search(operands):
        traits |= Traits.GATHER
    return READS if name.startswith("ld") else WRITES, traits


def _lanes(vector: re.Match[str]) -> int:
    return int(vector["lanes"] or SVE_BYTES // _ELEMENT_BYTES[vector["element"]])


def _arithmetic(name: str, operands: str) -> tuple[int, str]:
    """Returns the number of floating-point operations, and the letter for their precision."""
    if _REDUCTION.fullmatch(name) and (source := _VECTOR.search(operands)):
        # fadda begins with a scalar, and the others with their first element.
        return _lanes(source) - (name != "fadda"), source["element"]
    each = next((count for names, count in _OPERATIONS.items() if names.fullmatch(name)), 0)
    if not each:
        return 0, ""
    if result := _VECTOR.match(operands):
        return each * _lanes(result), "h" if name.startswith("bf") else result["element"]
    return each, operands[0]


def _is_vector_work(name: str, operands: str) -> bool:
    if _MOVE.fullmatch(name) or not _VECTOR.search(operands):
        return False
    # Scalar code, too, makes a 0 by combining a register with itself.
    return name != "eor" or len(set(operands.split(", ")[-2:])) > 1


def decode(code: bytes) -> DecodedInstruction:
    found = next(_CAPSTONE.disasm_lite(code, 0), None)
    if not found:
        return DecodedInstruction(Mix(), traits=Traits.UNKNOWN)
    _, _, name, operands = found
    op, traits = _access(name, operands)
    operations, precision = _arithmetic(name, operands)
    is_vector_work = not op and _is_vector_work(name, operands)
    mix = Mix(
        loads=bool(op & READS),
        stores=bool(op & WRITES),
        branches=bool(_BRANCH.fullmatch(name)),
        conditional_branches=bool(_CONDITIONAL_BRANCH.fullmatch(name)),
        fp_instructions=bool(operations),
        sp_operations=operations if precision == "s" else 0,
        dp_operations=operations if precision == "d" else 0,
        other_fp_operations=operations if precision == "h" else 0,
        sp_vector_instructions=is_vector_work and precision == "s",
        dp_vector_instructions=is_vector_work and precision == "d",
        vector_instructions=is_vector_work,
    )
    # A copy reads in one place, and writes in another.
    return DecodedInstruction(mix, 0 if _COPY.match(name) else op, traits)

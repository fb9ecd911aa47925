"""Taking a symbolic address apart into a sum of terms."""

import math
from collections import Counter

from hwcount.decoding.symbolic_execution import Computed, Constant, SymbolicValue, base_and_offset

_MAX_SUMS = 32  # that are taken apart in one address; unrolled code chains thousands


def terms_of(value: SymbolicValue) -> tuple[list[SymbolicValue], int]:
    """Splits a sum into its variable terms and its constant."""
    terms = []
    constant = sums = 0
    pending = [value]
    while pending:
        base, offset = base_and_offset(pending.pop())
        constant += offset
        match base:
            case Constant(_, number):
                constant += number
            case Computed(64, "add", left, right) if sums < _MAX_SUMS:
                sums += 1
                pending += [right, left]
            case _:
                terms.append(base)
    return terms, constant


def index_stride(terms: list[SymbolicValue]) -> int:
    """Returns a number that the sum of these terms is always a multiple of.

    A compiler multiplies in steps, as in (i + 2 * i) * 8, so equal terms are first collected.
    """
    factors: Counter[SymbolicValue] = Counter()
    constant = steps = 0
    pending = [(term, 1) for term in terms]
    while pending:
        value, factor = pending.pop()
        steps += 1
        match value:
            case Constant(_, number):
                constant += factor * number
            case Computed(64, "mul", left, Constant(_, number)) if steps < _MAX_SUMS:
                pending.append((left, factor * number))
            case Computed(64, "add" | "sub" as operator, left, right) if steps < _MAX_SUMS:
                pending += [(left, factor), (right, factor if operator == "add" else -factor)]
            case _:
                factors[value] += factor
    signed_constant = (constant + (1 << 63)) % (1 << 64) - (1 << 63)
    return math.gcd(signed_constant, *factors.values()) or 1

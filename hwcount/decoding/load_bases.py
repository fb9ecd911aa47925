"""The pointer that is left of an address when a load has overwritten its own index."""

from hwcount.decoding.formulas import Apply, Formula, Number
from hwcount.decoding.solver import Solver
from hwcount.decoding.symbolic_execution import Computed, SymbolicValue, base_and_offset


def _terms(value: SymbolicValue, solver: Solver) -> list[SymbolicValue]:
    """Splits a sum, as far as it takes to part the terms that are in registers from the others."""
    match value:
        case Computed(64, "add", left, right) if value not in solver.from_registers:
            return [*_terms(left, solver), *_terms(right, solver)]
    return [value]


def _is_index(value: SymbolicValue) -> bool:
    """A pointer is neither scaled nor narrow."""
    is_scaled = isinstance(value, Computed) and value.operator in ("mul", "sext")
    return is_scaled or value.bits <= 32


def surviving_base(address: SymbolicValue, solver: Solver) -> Formula | None:
    """Returns a formula for the start of the array in `array[index]`, where the index is lost.

    The formula's value may yet prove to be no pointer, since either term of `a + b` can be one.
    """
    variable, offset = base_and_offset(address)
    terms = _terms(variable, solver)
    known = [formula for term in terms if not _is_index(term) and (formula := solver.formula(term))]
    if len(known) == 1:
        # A negative offset belongs to the index, as in `array[index - 1]`.
        return Apply("add", known[0], Number(max(offset, 0)), 64)
    if offset > 0 and all(map(_is_index, terms)):
        return Number(offset)  # a global, in code that is not position-independent
    return None

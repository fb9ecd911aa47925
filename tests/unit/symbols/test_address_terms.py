"""Taking an address apart into the terms that variables are matched against."""

from hwcount.decoding.symbolic_execution import Computed, unknown_value
from hwcount.symbols.data import address_terms


def test_address_at_the_end_of_a_long_chain_of_sums():
    value = unknown_value()
    for _ in range(5000):
        value = Computed(64, "add", value, value)
    terms, constant = address_terms.terms_of(value)
    assert (len(terms), constant) == (address_terms._MAX_SUMS + 1, 0)

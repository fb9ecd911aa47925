"""From a linker's name to the one in the source."""

import pytest

from hwcount.symbols.demangling import demangle


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZN4pool6Worker3runEi.constprop.0", "pool::Worker::run(int)"),
        ("_ZN12_GLOBAL__N_14hitsE", "hits"),
        ("_ZN4demo4work17h0123456789abcdefE", "demo::work"),
        ("_RNvCs1234_4demo4work", "demo::work"),
        ("__solver_MOD_step._omp_fn.1", "solver::step"),
        ("main._omp_fn.0", "main"),
        ("counter.0", "counter"),
        ("_Zebra", "_Zebra"),
        ("trailing_", "trailing_"),
    ],
)
def test_demangling(symbol, name):
    assert demangle(symbol) == name


def test_symbol_nested_too_deeply_stays_mangled():
    symbol = "_Z1f" + "P" * 500_000 + "i"
    assert demangle(symbol).startswith("_Z1fPP")

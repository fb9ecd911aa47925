"""The names that ids are made of."""

import pytest

from hwcount.analysis.compare.stable_names import (
    function_of_frames,
    stable_function,
    stable_module,
    stable_variable,
)
from hwcount.data.code import Frame


@pytest.mark.parametrize(
    ("name", "stable"),
    [
        ("main._omp_fn.3", "main"),
        ("push.constprop.0.isra.0", "push"),
        ("main.omp_outlined_debug__.2", "main"),
        ("ns::Pool<int, std::allocator<int> >::add(int) const [clone .cold]", "ns::Pool::add"),
        ("void run<Job>(std::function<void (int)>)", "run"),
        ("(anonymous namespace)::work(long)", "work"),
        ("main::{lambda(int)#2}::operator()(int) const", "main"),
        ("name[abi:cxx11]()", "name"),
        ("app::main::{{closure}}::h0123456789abcdef", "app::main"),
        ("<app::Table as core::default::Default>::default", "app::Table::default"),
        ("main.(*Table).Get.func2", "main.Table.Get"),
        ("main.(*Table[go.shape.int]).Add", "main.Table.Add"),
        ("A::f() const &&", "A::f"),
        ("<r::Pool<T>>::new", "r::Pool::new"),
        ("r::{impl#0}::new", "r::new"),
        ("libz.so.1+0x4f20", "?"),
    ],
)
def test_functions(name, stable):
    assert stable_function(name) == stable


@pytest.mark.parametrize(
    ("path", "stable"),
    [
        ("/usr/lib/libfoo.so.1.2.3", "libfoo.so"),
        ("/x/_core.cpython-311-x86_64-linux-gnu.so", "_core.so"),
        ("/x/libgomp-a34b3233.so.1.0.0", "libgomp.so"),
        ("/t/deps/bench-0123456789abcdef", "bench"),
        ("/tmp/a.out (deleted)", "a.out"),
        ("/usr/bin/python3.14t", "python3"),
    ],
)
def test_modules(path, stable):
    assert stable_module(path) == stable


@pytest.mark.parametrize(
    ("name", "stable"),
    [
        ("count.12", "count"),
        ("this->rows", "rows"),
        ("grid[3][-1].x", "grid[][].x"),
        ("bins(1, 0)", "bins()"),
    ],
)
def test_variables(name, stable):
    assert stable_variable(name) == stable


@pytest.mark.parametrize(
    ("functions", "name"),
    [
        (["operator()", "__invoke_impl<void, io::parse()::<lambda(int)>, int>"], "io::parse"),
        (["parse()::$_0::operator()(int) const"], "parse"),
        (["operator()"], "a.cpp"),
        ([".omp_outlined._debug__", "__kmp_invoke_microtask"], "a.cpp"),
    ],
)
def test_code_that_a_compiler_leaves_nameless(functions, name):
    assert function_of_frames([Frame(one, "/src/a.cpp", 1, False) for one in functions]) == name

import ctypes
import gc

import pytest
from support import PROGRAMS, build


@pytest.fixture(autouse=True)
def without_collections():
    """A collection inside a block is counted, and its time and size depend on earlier tests."""
    gc.disable()
    yield
    gc.enable()


def _library(name, folders):
    output = folders.mktemp(name) / f"{name}.so"
    return build(PROGRAMS / f"modelled/{name}.c", output, "-O2", "-shared", "-fPIC")


@pytest.fixture(scope="session")
def known_path(tmp_path_factory):
    return _library("known", tmp_path_factory)


@pytest.fixture(scope="session")
def known(known_path):
    library = ctypes.CDLL(known_path)
    return lambda name, count: library[name](ctypes.c_long(count))


@pytest.fixture(scope="session")
def known_program(tmp_path_factory):
    output = tmp_path_factory.mktemp("known") / "known"
    return build(PROGRAMS / "modelled/known.c", output, "-O2", "-rdynamic")


@pytest.fixture(scope="session")
def bystanders_path(tmp_path_factory):
    return _library("bystanders", tmp_path_factory)

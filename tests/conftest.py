import errno
import os
from functools import cache

import machines
import pytest
import support
from guest.machine import Guest
from support import CORPUS, TESTS, build, need

import hwcount
from hwcount.kernel._native import lib
from hwcount.kernel.host import topology


@cache
def _why_no_sampling():
    try:
        hwcount.sharing(["true"])
    except hwcount.SourceUnavailable as error:
        return str(error)
    return None


@cache
def _why_no_perf_events():
    from hwcount.diagnosis import diagnose

    return next((c.detail for c in diagnose() if c.name == "perf_event_open" and not c.ok), None)


# For the whole run, so that a machine which is never free costs about a minute at most.
_tries = iter(range(3000))


def _wait_for_two_free_cpus():
    """A hypervisor may run both CPUs on one of its own for a while, which hides all sharing."""
    cpus = sorted(os.sched_getaffinity(0))[:2]
    for _ in _tries:
        if lib.hwc_known_sharing(lib.HWC_TALLIES_PADDED, 10, *cpus) != -errno.EBUSY:
            return


@pytest.fixture(autouse=True)
def _unit_tests_stay_quick(request, monkeypatch):
    """A test under unit/ needs no idle CPUs, no compiler and no other optional program."""
    if request.path.is_relative_to(TESTS / "unit"):
        assert not request.node.get_closest_marker("sampling"), "this belongs in tests/integration"
        monkeypatch.setattr(support, "in_unit_test", True)


def pytest_runtest_setup(item):
    if item.get_closest_marker("sampling") and _why_no_perf_events():
        os.environ.setdefault("CORPUS_SECONDS", "1.2")  # the signal source samples less often
    if item.get_closest_marker("perf_events") and (reason := _why_no_perf_events()):
        (pytest.fail if os.environ.get("HWCOUNT_REQUIRE_TOOLS") else pytest.skip)(reason)
    if item.get_closest_marker("sampling"):
        reason = _why_no_sampling()
        if len(os.sched_getaffinity(0)) < 2:
            reason = "sharing needs two CPUs"
        if reason:
            (pytest.fail if os.environ.get("HWCOUNT_REQUIRE_TOOLS") else pytest.skip)(reason)
        _wait_for_two_free_cpus()


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Builds a source file once for each set of flags. A bare name is one in the corpus."""

    @cache
    def compile_once(source, *flags, compiler=None):
        source = CORPUS / source
        output = tmp_path_factory.mktemp("build") / source.stem
        return build(source, output, f"-I{CORPUS}", *flags, compiler=compiler)

    return compile_once


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    need("qemu-system-aarch64"), need("aarch64-linux-gnu-gcc")
    return Guest(tmp_path_factory.mktemp("guest"))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Returns an empty folder, which is also the current one."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def fake_machine(tmp_path, monkeypatch):
    """Makes hwcount see one of `machines.MACHINES` in /proc and /sys."""

    def pretend(name, **changes):
        monkeypatch.setattr(topology, "ROOT", machines.make(tmp_path / name, name, **changes))

    return pretend


# A bug in naming costs a user some names. Here it must fail the test, in subprocesses too.
os.environ["HWCOUNT_STRICT"] = "1"

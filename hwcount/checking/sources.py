"""Testing each source on false sharing, on its padded control, and on sharing that is harmless."""

import errno
import resource
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import hwcount
from hwcount._util.build_folders import build_folder
from hwcount._util.faults import report_fault
from hwcount.cache_model.compiler import compile_command
from hwcount.checking.placement import pair_of_cpus
from hwcount.checking.results import SourceCheck
from hwcount.checking.sampler_facts import attr_facts, undercount_facts
from hwcount.errors import Error, OutputError, SourceUnavailable
from hwcount.kernel.known_work import SHARED_OBJECT, Tallies, sharing_command
from hwcount.sources.base import SourceRequest
from hwcount.sources.choose import choose_source
from hwcount.sources.live.perf_source import PerfSource
from hwcount.suite import demo_program

_SELDOM_READ_SOURCE = Path(__file__).absolute().with_name("seldom_read.c")
_UNCONTENDED_SPEEDUP = 3  # so a demo that does not contend gets this many times the rounds
_SECOND_TRY_LENGTH = 3  # times that of the first
_PARALLEL_CPUS = 1.3  # two threads that use fewer than this have mostly taken turns
_TIMEOUT_SECONDS = 60


class _WorkloadSizes(NamedTuple):
    """How much work a source needs. The demo is preferred, but takes a C compiler."""

    built_in_seconds: float | None = None  # of CPU time, for each thread
    demo_rounds: int | None = None
    instrumented: bool = False  # whether the demo is built with `hwcount cc`


_SIZES = {
    "hardware": _WorkloadSizes(built_in_seconds=0.4),
    "timer": _WorkloadSizes(built_in_seconds=0.3),
    "signal": _WorkloadSizes(built_in_seconds=0.7),  # it samples only at the kernel's tick
    "compiled": _WorkloadSizes(demo_rounds=8_000_000, instrumented=True),
    # These two are slow to start the built-in workload's interpreter, so that is a last resort.
    "translated": _WorkloadSizes(built_in_seconds=0.3, demo_rounds=8_000_000),
    "emulated": _WorkloadSizes(built_in_seconds=0.3, demo_rounds=3_000_000),
}
SOURCES = tuple(_SIZES)
_WORK_NAMES = {
    Tallies.PACKED: "packed tallies",
    Tallies.PADDED: "padded tallies",
    Tallies.SELDOM_READ: "seldom-read tally",
}


class _SharingWorkload(NamedTuple):
    command: list[str]
    shared_object: str
    reports_waiting: bool  # by its exit status, if its threads had to wait for their CPUs


def _build_demo(
    tallies: Tallies, rounds: int, instrumented: bool, folder: Path
) -> _SharingWorkload:
    program = folder / tallies.name.lower()
    command = demo_program.build_command(program, padded=tallies is Tallies.PADDED)
    if tallies is Tallies.SELDOM_READ:
        command[command.index(str(demo_program.SOURCE))] = str(_SELDOM_READ_SOURCE)
    try:
        if instrumented:
            command = compile_command(command[0], command[1:])
        built = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except (Error, OSError) as error:
        raise SourceUnavailable(f"it needs a C compiler: {error}") from error
    if built.returncode:
        raise SourceUnavailable(f"the kernel does not build: {built.stderr.strip()[-300:]}")
    if tallies is not Tallies.PACKED:
        rounds *= _UNCONTENDED_SPEEDUP
    argv = [str(program), str(rounds)]
    return _SharingWorkload(argv, demo_program.SHARED_OBJECT, reports_waiting=False)


def _make_workload(
    sizes: _WorkloadSizes, tallies: Tallies, cpus: tuple[int, int], length: int, cleanup: ExitStack
) -> _SharingWorkload:
    if sizes.demo_rounds:
        try:
            folder = cleanup.enter_context(build_folder())
            return _build_demo(tallies, length * sizes.demo_rounds, sizes.instrumented, folder)
        except (SourceUnavailable, OutputError):
            if not sizes.built_in_seconds:
                raise
    assert sizes.built_in_seconds
    argv = sharing_command(tallies, length * sizes.built_in_seconds, cpus)
    return _SharingWorkload(argv, SHARED_OBJECT, reports_waiting=True)


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _with_sampler_facts(check: SourceCheck, workload: _SharingWorkload) -> SourceCheck:
    """Returns the check with the source's events. A profile does not keep them, so this makes the
    source once more, with a self-test of its own."""
    source = choose_source(SourceRequest(check.source, workload.command))
    if not isinstance(source, PerfSource):
        return check
    sampler = source.sampler
    return replace(check, attrs=attr_facts(sampler), undercounts=undercount_facts(sampler))


def _run_workload(check: SourceCheck, workload: _SharingWorkload) -> SourceCheck:
    """Returns the check with what the source found, and with its outcome."""
    before = _children_seconds()
    profile = hwcount.sharing(
        workload.command, source=check.source, symbols_only=True, timeout=_TIMEOUT_SECONDS
    )
    cpu_seconds = _children_seconds() - before
    document = profile.to_dict()
    if workload.reports_waiting:
        waited = profile.status == errno.EBUSY
    else:
        waited = cpu_seconds < _PARALLEL_CPUS * document["seconds"]
    check = replace(
        check,
        verdict=profile.verdict,
        used=profile.source,
        parallel=not waited,
        objects=[finding.object.name for finding in profile.findings],
        total=profile.total,
        lost=profile.lost,
        coverage=profile.coverage,
        notes=profile.notes,
        doubts=[doubt.cause.value for doubt in profile.doubts],
        memory=document["memory"],
        share=profile.findings[0].share if profile.findings else None,
        share_of=document["share_of"],
    )
    if profile.status not in (0, errno.EBUSY):
        reason = f"the kernel ended with status {profile.status}"
        return replace(check, outcome="inconclusive", reason=reason)
    return _with_outcome(check, workload.shared_object)


def _with_outcome(check: SourceCheck, shared_object: str) -> SourceCheck:
    if not check.total:
        return replace(check, outcome="disagrees", reason="the source opened and saw nothing")
    if check.verdict == "inconclusive":
        return replace(check, outcome="inconclusive", reason=next(iter(check.notes), None))
    if check.verdict == "clean" and check.expected != "clean" and not check.parallel:
        # Threads that take turns do not fight over a line, so the source may be right.
        reason = "the machine was too busy to run both threads side by side"
        return replace(check, outcome="inconclusive", reason=reason)
    if check.verdict != check.expected:
        return replace(check, outcome="disagrees")
    if check.verdict == "false_sharing" and shared_object not in check.objects:
        return replace(check, outcome="disagrees", reason=f"no finding names {shared_object}")
    return replace(check, outcome="agrees")


def _attempt(
    check: SourceCheck, tallies: Tallies, cpus: tuple[int, int], length: int
) -> SourceCheck:
    try:
        with ExitStack() as cleanup:
            workload = _make_workload(_SIZES[check.source], tallies, cpus, length, cleanup)
            check = _with_sampler_facts(check, workload)
            return _run_workload(check, workload)
    except (SourceUnavailable, OutputError) as error:
        return replace(check, reason=str(error))
    except (Error, OSError) as error:
        return replace(check, outcome="inconclusive", reason=str(error))
    except Exception as error:
        return replace(check, outcome="disagrees", reason=report_fault(error, "checking a source"))


def check_source(source: str) -> Iterator[SourceCheck]:
    """Yields the check of each workload. Only the first has sharing that costs anything."""
    for tallies, name in _WORK_NAMES.items():
        expected = "false_sharing" if tallies is Tallies.PACKED else "clean"
        check = SourceCheck(source, name, expected)
        cpus = pair_of_cpus()
        if not cpus:
            yield replace(check, reason="sharing needs CPUs on two cores")
            continue
        result = _attempt(check, tallies, cpus, length=1)
        if result.verdict == "inconclusive" and result.parallel:  # as with a slow tick
            result = _attempt(check, tallies, cpus, length=_SECOND_TRY_LENGTH)
        yield result

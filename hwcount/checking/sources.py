"""Holding each source against a kernel with false sharing, and against its padded control."""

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
from hwcount.cache_model.compiler import compile_command
from hwcount.checking.placement import pair_of_cpus
from hwcount.checking.results import SourceCheck
from hwcount.errors import Error, OutputError, SourceUnavailable
from hwcount.kernel.known_work import SHARED_OBJECT, sharing_command
from hwcount.suite import demo_program

SOURCES = ("hardware", "timer", "signal", "compiled", "emulated")
# Of CPU time, for each thread. The signal source samples only at the kernel's tick.
_SECONDS = {"hardware": 0.4, "timer": 0.3, "signal": 0.7, "emulated": 0.3}
_DEMO_ROUNDS = {"compiled": 8_000_000, "emulated": 3_000_000}
_PADDED_SPEEDUP = 3
_PARALLEL_CPUS = 1.3  # two threads that use fewer than this have mostly taken turns
_TIMEOUT_SECONDS = 60


class _Kernel(NamedTuple):
    command: list[str]
    shared_object: str
    reports_waiting: bool  # by its exit status, if its threads had to wait for their CPUs


def _demo(source: str, padded: bool, length: int, folder: Path) -> _Kernel:
    program = folder / ("padded" if padded else "packed")
    command = demo_program.build_command(program, padded)
    try:
        if source == "compiled":
            command = compile_command(command[0], command[1:])
        built = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except (Error, OSError) as error:
        raise SourceUnavailable(f"it needs a C compiler: {error}") from error
    if built.returncode:
        raise SourceUnavailable(f"the kernel does not build: {built.stderr.strip()[-300:]}")
    rounds = length * _DEMO_ROUNDS[source] * (_PADDED_SPEEDUP if padded else 1)
    return _Kernel([str(program), str(rounds)], demo_program.SHARED_OBJECT, False)


def _kernel(
    source: str, padded: bool, cpus: tuple[int, int], length: int, cleanup: ExitStack
) -> _Kernel:
    """Emulating the interpreter that starts the built-in kernel is slow, so it is a last resort."""
    if source in _DEMO_ROUNDS:
        try:
            return _demo(source, padded, length, cleanup.enter_context(build_folder()))
        except (SourceUnavailable, OutputError):
            if source == "compiled":
                raise
    return _Kernel(sharing_command(padded, length * _SECONDS[source], cpus), SHARED_OBJECT, True)


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _judge(check: SourceCheck, kernel: _Kernel) -> SourceCheck:
    before = _children_seconds()
    profile = hwcount.sharing(
        kernel.command, source=check.source, symbols_only=True, timeout=_TIMEOUT_SECONDS
    )
    cpu_seconds, document = _children_seconds() - before, profile.to_dict()
    if kernel.reports_waiting:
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
    )
    if profile.status not in (0, errno.EBUSY):
        reason = f"the kernel ended with status {profile.status}"
        return replace(check, outcome="inconclusive", reason=reason)
    return _with_outcome(check, kernel.shared_object)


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


def _attempt(check: SourceCheck, padded: bool, cpus: tuple[int, int], length: int) -> SourceCheck:
    try:
        with ExitStack() as cleanup:
            return _judge(check, _kernel(check.source, padded, cpus, length, cleanup))
    except (SourceUnavailable, OutputError) as error:
        return replace(check, reason=str(error))
    except (Error, OSError) as error:
        return replace(check, outcome="inconclusive", reason=str(error))


def check_source(source: str) -> Iterator[SourceCheck]:
    for padded in (False, True):
        work, expected = ("padded", "clean") if padded else ("packed", "false_sharing")
        check = SourceCheck(source, f"{work} tallies", expected)
        if not (cpus := pair_of_cpus()):
            yield replace(check, reason="sharing needs CPUs on two cores")
            continue
        found = _attempt(check, padded, cpus, 1)
        if found.verdict == "inconclusive" and found.parallel:  # as with a slow tick
            found = _attempt(check, padded, cpus, 3)
        yield found

"""Holding each source against a kernel with false sharing, and against its padded control."""

import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import hwcount
from hwcount.build_folders import build_folder
from hwcount.checking.placement import pair_of_cpus
from hwcount.checking.results import SourceCheck
from hwcount.errors import CommandNotFound, CommandNotRunnable, Error, SourceUnavailable
from hwcount.kernel.known_work import SHARED_OBJECT, sharing_command
from hwcount.sources.exact.compiler import compile_command
from hwcount.suite import demo_program

SOURCES = ("hardware", "timer", "signal", "compiled", "emulated")
# Of CPU time, for each thread. The signal source samples only at the kernel's tick.
_SECONDS = {"hardware": 0.4, "timer": 0.3, "signal": 0.7, "emulated": 0.3}
_DEMO_ROUNDS = 1_000_000
_TIMEOUT_SECONDS = 60


def _demo_command(padded: bool, folder: Path) -> list[str]:
    program = folder / ("padded" if padded else "packed")
    compiler, *arguments = demo_program.build_command(program, padded)
    built = subprocess.run(
        compile_command(compiler, arguments), capture_output=True, text=True, errors="replace"
    )
    if built.returncode:
        raise SourceUnavailable(f"`hwcount cc {compiler}` failed: {built.stderr.strip()[-300:]}")
    return [str(program), str(_DEMO_ROUNDS)]


def _judge(check: SourceCheck, command: Sequence[str], shared_object: str) -> SourceCheck:
    profile = hwcount.sharing(
        command, source=check.source, symbols_only=True, timeout=_TIMEOUT_SECONDS
    )
    check = replace(
        check,
        verdict=profile.verdict,
        used=profile.source,
        objects=[finding.object.name for finding in profile.findings],
        total=profile.total,
        lost=profile.lost,
        coverage=profile.coverage,
        notes=profile.notes,
        doubts=[doubt.cause.value for doubt in profile.doubts],
        memory=profile.to_dict()["memory"],
    )
    if profile.status:
        reason = f"the kernel ended with status {profile.status}"
        return replace(check, outcome="inconclusive", reason=reason)
    if not profile.total:
        return replace(check, outcome="disagrees", reason="the source opened and saw nothing")
    if profile.verdict == "inconclusive":
        return replace(check, outcome="inconclusive", reason=next(iter(profile.notes), None))
    if profile.verdict != check.expected:
        return replace(check, outcome="disagrees")
    if profile.verdict == "false_sharing" and shared_object not in check.objects:
        return replace(check, outcome="disagrees", reason=f"no finding names {shared_object}")
    return replace(check, outcome="agrees")


def _attempt(check: SourceCheck, padded: bool, cpus: tuple[int, int], length: int) -> SourceCheck:
    try:
        if check.source == "compiled":
            with build_folder() as folder:
                return _judge(check, _demo_command(padded, folder), demo_program.SHARED_OBJECT)
        command = sharing_command(padded, length * _SECONDS[check.source], cpus)
        return _judge(check, command, SHARED_OBJECT)
    except SourceUnavailable as error:
        return replace(check, reason=str(error))
    except (CommandNotFound, CommandNotRunnable) as error:
        need = "it needs a C compiler: " if check.source == "compiled" else ""
        return replace(check, reason=f"{need}{error}")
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
        if found.verdict == "inconclusive":  # as with a slow tick, or on a busy machine
            found = _attempt(check, padded, cpus, 3)
        yield found

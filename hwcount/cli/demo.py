"""Build a small program, find its false sharing, and time the fix."""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path

import hwcount
from hwcount._util.build_folders import build_folder
from hwcount.cli.reporting import print_report
from hwcount.suite.demo_program import build_command

_TRIAL_ROUNDS = 2_000_000
_SECONDS = 0.6
_TIMINGS = 3
_INTRODUCTION = "Building a program in which two threads each count in a tally of their own."


def declare(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It needs a C compiler: cc, or the one that CC names."


def _build(program: Path, padded: bool) -> Path:
    command = build_command(program, padded)
    try:
        subprocess.run(command, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it failed"
        raise hwcount.CommandNotRunnable(
            f"the demo needs a C compiler, and cannot use {command[0]}: {cause}. "
            "Install gcc or clang, or set CC"
        ) from error
    return program


def _seconds(program: Path, rounds: int) -> float:
    start = time.perf_counter()
    try:
        subprocess.run([program, str(rounds)], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise hwcount.CommandNotRunnable(f"cannot run the demo program: {error}") from error
    return time.perf_counter() - start


def run(arguments: argparse.Namespace) -> int:
    with build_folder() as folder:
        print(_INTRODUCTION, flush=True)
        packed = _build(folder / "demo", padded=False)
        padded = _build(folder / "demo-padded", padded=True)
        # So that it runs long enough to judge on a fast machine, and not for ever on a slow one.
        rounds = round(_TRIAL_ROUNDS * _SECONDS / _seconds(packed, _TRIAL_ROUNDS))
        print(f"\n$ hwcount sharing -- ./demo {rounds}\n", flush=True)
        print_report(hwcount.sharing([packed, str(rounds)]), sys.stdout)
        print("\nTiming it as it is, and with alignas(64) in struct tally.", flush=True)
        pairs = [(_seconds(packed, rounds), _seconds(padded, rounds)) for _ in range(_TIMINGS)]
    before = statistics.median(seconds for seconds, _ in pairs)
    after = statistics.median(seconds for _, seconds in pairs)
    print(f"  as it is  {before:.2f} s")
    print(f"  padded    {after:.2f} s  ({before / after:.1f}x as fast)")
    print("\nNow try your own program, built with -g: hwcount sharing -- ./a.out")
    return 0

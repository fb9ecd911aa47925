"""The programs in programs/waiting, and the wait that each is built to have."""

import os
from typing import NamedTuple

from support import PROGRAMS, build, marked_lines, need, run

import hwcount

FOLDER = PROGRAMS / "waiting"


class Case(NamedTuple):
    file: str
    mode: str
    kind: str
    share: float
    object: str | None = None
    build: str = "gcc -O2"
    policy: str = ""  # OpenMP's

    def __str__(self):
        return "-".join(filter(None, (self.file, self.mode, *self.build.split(), self.policy)))

    @property
    def lines(self):
        return marked_lines(FOLDER / self.file, self.mode)


# With 1 ms of work outside a lock and 3 ms inside it, each thread waits 2 ms in 6.
_OPENMP = [
    Case("openmp.c", "imbalance", "barrier", 0.4),
    Case("openmp.c", "barrier", "barrier", 0.3),
    Case("openmp.c", "critical", "lock", 1 / 3, "omp critical(totals)"),
    Case("openmp.c", "lock", "lock", 1 / 3, "ledger"),
]
_THREADS = [
    Case("threads.c", "mutex", "lock", 1 / 3, "table_lock"),
    Case("threads.c", "spinlock", "lock", 1 / 3, "quick_lock"),
    Case("threads.c", "barrier", "barrier", 0.4, "phase"),
    Case("threads.c", "condition", "condition", 0.4, "has_item"),
    Case("threads.c", "spin", "spin", 0.4, "produced"),
    Case("threads.c", "yield", "spin", 0.4),
    Case("threads.c", "join", "join", 0.4),
]
_CXX = [
    Case("standard.cpp", "mutex", "lock", 1 / 3, "account.guard"),
    Case("standard.cpp", "barrier", "barrier", 0.4),
    Case("standard.cpp", "condition", "condition", 0.4, None),
]
CASES = [
    *(
        # LLVM's runtime spins on a lock of its own, which the user's only points to.
        case._replace(
            build=f"{compiler} -O2",
            policy=policy,
            object=case.object if compiler == "gcc" else None,
        )
        for case in _OPENMP
        for compiler in ("gcc", "clang")
        for policy in ("active", "passive")
    ),
    *(case._replace(build=how) for case in _THREADS for how in ("gcc -O2", "gcc -O0", "clang -O2")),
    *(case._replace(build=how) for case in _CXX for how in ("g++ -O2", "g++ -O0", "clang++ -O2")),
    Case("standard.rs", "mutex", "lock", 1 / 3, "standard::TOTAL", "rustc -O"),
    Case("standard.rs", "barrier", "barrier", 0.4, None, "rustc -O"),
    Case("standard.rs", "condition", "condition", 0.4, None, "rustc -O"),
]
_FLAGS = {"openmp.c": ["-fopenmp"], "standard.cpp": ["-std=c++20"]}


_programs = {}


def _program(file, how, folders):
    if (file, how) not in _programs:
        _programs[file, how] = _build(file, how, folders)
    return _programs[file, how]


def _build(file, how, folders):
    compiler, *flags = how.split()
    output = folders.mktemp("waiting") / file.partition(".")[0]
    if compiler == "rustc":
        run(need(compiler), "-g", *flags, FOLDER / file, "-o", output)
        return output
    return build(FOLDER / file, output, *flags, *_FLAGS.get(file, []), compiler=compiler)


def profile_of(folders, file, mode, how="gcc -O2", policy="", **options):
    """`folders` is pytest's tmp_path_factory."""
    environment = os.environ | ({"OMP_WAIT_POLICY": policy} if policy else {})
    return hwcount.sharing([_program(file, how, folders), mode], environment=environment, **options)


def profile_of_case(folders, case, **options):
    return profile_of(folders, case.file, case.mode, case.build, case.policy, **options)

"""The command that builds a program for the exact source."""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from hwcount.errors import CommandNotRunnable, UsageError
from hwcount.kernel.libraries import library_path
from hwcount.kernel.process.targets import find_program

RUNTIME = "libhwcount_exact"
_LOCKS = {
    "pthread_mutex": ("lock", "trylock", "timedlock", "unlock"),
    "pthread_spin": ("lock", "trylock", "unlock"),
    "pthread_rwlock": ("rdlock", "wrlock", "unlock", "tryrdlock", "trywrlock"),
    "mtx": ("lock", "trylock", "unlock"),
    "omp": ("set_lock", "unset_lock", "test_lock", "set_lock_", "unset_lock_", "test_lock_"),
}
_WRAPPED = ["memcpy", "memmove", "memset", "longjmp", "_longjmp", "siglongjmp"]
_WRAPPED += ["mmap", "mmap64", "munmap", "mremap", "shmat", "shmdt"]
_WRAPPED += [f"{kind}_{verb}" for kind, verbs in _LOCKS.items() for verb in verbs]
_WRAPPED += [f"__atomic_compare_exchange_{size}" for size in (1, 2, 4, 8, 16)]
_STOPS_BEFORE_LINKING = {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "-r"}
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".H", "-header")  # the last as in -x c++-header
# Through a specs file only the compiler proper sees the sanitizer, so libtsan is not linked.
_GCC = [f"-specs={Path(__file__).with_name('gcc.specs')}"]
# An older gcc calls two more hooks in each function. They do nothing.
_GCC_11 = [f"-specs={Path(__file__).with_name('gcc11.specs')}"]
_CLANG = [
    *("-fsanitize=thread", "-fno-sanitize-link-runtime", "-fno-sanitize-thread-func-entry-exit"),
    *("-mllvm", "-tsan-instrument-read-before-write", "-U_FORTIFY_SOURCE"),
]


def _ask(compiler: str, *question: str) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run([compiler, *question], capture_output=True, check=False)
    except OSError as error:
        raise CommandNotRunnable(f"cannot run {compiler}: {error.strerror}") from error


def _instrumenting(compiler: str) -> list[str]:
    banner = _ask(compiler, "--version").stdout
    if b"clang" not in banner:
        major = _ask(compiler, "-dumpversion").stdout.strip().partition(b".")[0]
        return _GCC if major.isdigit() and int(major) < 11 else _GCC + _GCC_11
    # Linking uses only some of the flags. Before clang 14 the warning is off for all or for none.
    version = re.search(rb"clang version (\d+)", banner)
    if version and int(version[1]) < 14:
        return ["-Qunused-arguments", *_CLANG]
    return ["--start-no-unused-arguments", *_CLANG, "--end-no-unused-arguments"]


def _links(compiler: str, arguments: Sequence[str]) -> bool:
    if not _STOPS_BEFORE_LINKING.isdisjoint(arguments):
        return False
    if not any(argument.endswith(_HEADERS) for argument in arguments):
        return True
    # Headers alone are precompiled, but a library added to them would be linked.
    return b"--eh-frame-hdr" in _ask(compiler, "-###", *arguments).stderr


def compile_command(compiler: str, arguments: Sequence[str]) -> list[str]:
    if clash := next((a for a in arguments if a in ("-static", "-static-pie")), None):
        raise UsageError(
            f"{clash} cannot link hwcount's runtime; --source emulated takes such programs"
        )
    if any(a.startswith("-fsanitize=") and a != "-fsanitize=undefined" for a in arguments):
        raise UsageError("hwcount cc uses the thread sanitizer's hooks, so leave -fsanitize out")
    program = find_program(compiler)
    if all(argument.startswith("-") and argument != "-" for argument in arguments):
        return [program, *arguments]  # a question, such as --version
    # A hook that is jumped to would charge its access to the function's caller.
    command = [program, "-g", "-fno-optimize-sibling-calls", *arguments]
    command += _instrumenting(program)
    command += ["-fno-lto", "-fno-omit-frame-pointer", "-fno-plt"]
    if _links(program, arguments):
        wraps = ",".join(f"--wrap={name}" for name in _WRAPPED)
        command += [
            f"-Wl,{wraps},--push-state,--no-as-needed",
            "-Xlinker",
            str(library_path(RUNTIME)),
        ]
        # Without inline atomics, gcc asks libatomic whether a type is lock-free.
        command += ["-Wl,--as-needed,-l:libatomic.so.1,--pop-state"]
        # A compiler with an older C library of its own, as conda's have, cannot resolve the
        # runtime's symbols. The system's loader will.
        command.insert(1, "-Wl,--allow-shlib-undefined")
    return command

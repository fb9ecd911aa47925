"""The command that builds a program for the exact source."""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from hwcount.errors import CommandNotRunnable, UsageError
from hwcount.kernel.libraries import library_path
from hwcount.kernel.process.targets import find_program

RUNTIME = "libhwcount_exact"
_LIBATOMIC = "libatomic.so.1"
_LOCKS = {
    "pthread_mutex": ("lock", "trylock", "timedlock", "unlock"),
    "pthread_spin": ("lock", "trylock", "unlock"),
    "pthread_rwlock": ("rdlock", "wrlock", "unlock", "tryrdlock", "trywrlock"),
    "mtx": ("lock", "trylock", "unlock"),
    "omp": ("set_lock", "unset_lock", "test_lock", "set_lock_", "unset_lock_", "test_lock_"),
}
_COPIES = ("memcpy", "memmove", "memset")
_JUMPS = ("longjmp", "_longjmp", "siglongjmp")
_MAPPINGS = ("mmap", "mmap64", "munmap", "mremap", "shmat", "shmdt")
_STOPS_BEFORE_LINKING = {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "-r"}
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".H", "-header")  # the last as in -x c++-header
# Through a specs file only the compiler proper sees the sanitizer, so libtsan is not linked.
_GCC_FLAGS = [f"-specs={Path(__file__).with_name('gcc.specs')}"]
# An older gcc calls two more hooks in each function. They do nothing.
_GCC_11_FLAGS = [f"-specs={Path(__file__).with_name('gcc11.specs')}"]
_CLANG_FLAGS = [
    "-fsanitize=thread",
    "-fno-sanitize-link-runtime",
    "-fno-sanitize-thread-func-entry-exit",
    "-mllvm",
    "-tsan-instrument-read-before-write",
    "-U_FORTIFY_SOURCE",
]


def _ask(compiler: str, *question: str) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run([compiler, *question], capture_output=True, check=False)
    except OSError as error:
        raise CommandNotRunnable(f"cannot run {compiler}: {error.strerror}") from error


def _gcc_flags(compiler: str) -> list[str]:
    major = _ask(compiler, "-dumpversion").stdout.strip().partition(b".")[0]
    if major.isdigit() and int(major) < 11:
        return _GCC_FLAGS
    return _GCC_FLAGS + _GCC_11_FLAGS


def _clang_flags(banner: bytes) -> list[str]:
    # Linking uses only some of the flags. Before clang 14 the warning is off for all or for none.
    version = re.search(rb"clang version (\d+)", banner)
    if version and int(version[1]) < 14:
        return ["-Qunused-arguments", *_CLANG_FLAGS]
    return ["--start-no-unused-arguments", *_CLANG_FLAGS, "--end-no-unused-arguments"]


def _wrapped_functions() -> list[str]:
    """Returns the library functions whose calls the linker is to send through the runtime."""
    names = [*_COPIES, *_JUMPS, *_MAPPINGS]
    for kind, verbs in _LOCKS.items():
        names += [f"{kind}_{verb}" for verb in verbs]
    names += [f"__atomic_compare_exchange_{size}" for size in (1, 2, 4, 8, 16)]
    return names


def _has_libatomic(compiler: str) -> bool:
    # A compiler that does not find the file prints its bare name.
    return b"/" in _ask(compiler, f"-print-file-name={_LIBATOMIC}").stdout


def _runtime_flags(with_libatomic: bool) -> list[str]:
    wraps = ",".join(f"--wrap={name}" for name in _wrapped_functions())
    flags = [f"-Wl,{wraps},--push-state,--no-as-needed", "-Xlinker", str(library_path(RUNTIME))]
    if with_libatomic:
        flags.append(f"-Wl,--as-needed,-l:{_LIBATOMIC}")
    return [*flags, "-Wl,--pop-state"]


def _will_link(compiler: str, arguments: Sequence[str]) -> bool:
    if not _STOPS_BEFORE_LINKING.isdisjoint(arguments):
        return False
    if not any(argument.endswith(_HEADERS) for argument in arguments):
        return True
    # Headers alone are precompiled, but a library added to them would be linked.
    return b"--eh-frame-hdr" in _ask(compiler, "-###", *arguments).stderr


def _check_arguments(arguments: Sequence[str]) -> None:
    for argument in arguments:
        if argument in ("-static", "-static-pie"):
            raise UsageError(
                f"{argument} cannot link hwcount's runtime; --source emulated takes such programs"
            )
    sanitizers = {argument for argument in arguments if argument.startswith("-fsanitize=")}
    if sanitizers - {"-fsanitize=undefined"}:
        raise UsageError("hwcount cc uses the thread sanitizer's hooks, so leave -fsanitize out")


def compile_command(compiler: str, arguments: Sequence[str]) -> list[str]:
    """Returns the compiler's command line, with the flags that instrument the code."""
    _check_arguments(arguments)
    program = find_program(compiler)
    if all(argument.startswith("-") and argument != "-" for argument in arguments):
        return [program, *arguments]  # a question, such as --version
    banner = _ask(program, "--version").stdout
    is_clang = b"clang" in banner
    instrumentation = _clang_flags(banner) if is_clang else _gcc_flags(program)
    # The user's arguments can override the flags before them, and not those after them.
    # A hook that is jumped to would charge its access to the function's caller.
    before = ["-g", "-fno-optimize-sibling-calls"]
    after = [*instrumentation, "-fno-lto", "-fno-omit-frame-pointer", "-fno-plt"]
    if _will_link(program, arguments):
        # A compiler with an older C library of its own, as conda's have, cannot resolve the
        # runtime's symbols. The system's loader will.
        before.insert(0, "-Wl,--allow-shlib-undefined")
        # Without inline atomics, gcc asks libatomic whether a type is lock-free. Clang needs it no
        # more than in a plain build, and may come without it.
        after += _runtime_flags(with_libatomic=not is_clang or _has_libatomic(program))
    return [program, *before, *arguments, *after]

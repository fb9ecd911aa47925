"""The user's compilers."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hwcount.cache_model.compiler import compile_command
from hwcount.errors import Error, UsageError
from hwcount.include import build_flags

_MAX_BUILD_SECONDS = 600
_C_PROBE = (
    "#ifdef _OPENMP\n#include <omp.h>\n#endif\nint main(void) {\n#pragma omp parallel\n;\n}\n"
)
_FORTRAN_PROBE = "!$ use omp_lib\n!$omp parallel\n!$omp end parallel\nend\n"


class BuildFailure(Error):
    def __init__(self, reason: str, output: str = "") -> None:
        super().__init__(f"{reason}\n{output}".strip())
        self.reason, self.output = reason, output


@dataclass(frozen=True)
class Language:
    name: str
    variable: str
    flags_variable: str
    compilers: tuple[str, ...]  # the first is also a Debian package
    suffixes: tuple[str, ...]
    probe: str  # a minimal program, which uses OpenMP if that is on


_FORTRAN_SUFFIXES = (".f90", ".f95", ".f03", ".f08", ".f", ".for")
C = Language("C", "CC", "CFLAGS", ("gcc", "clang", "cc"), (".c",), _C_PROBE)
CXX = Language(
    "C++", "CXX", "CXXFLAGS", ("g++", "clang++", "c++"), (".cpp", ".cc", ".cxx", ".C"), _C_PROBE
)
FORTRAN = Language(
    "Fortran",
    "FC",
    "FFLAGS",
    ("gfortran", "flang"),
    (*_FORTRAN_SUFFIXES, *map(str.upper, _FORTRAN_SUFFIXES)),
    _FORTRAN_PROBE,
)


def language_of(path: Path) -> Language | None:
    return next((one for one in (C, CXX, FORTRAN) if path.suffix in one.suffixes), None)


def install_advice(package: str) -> str:
    return f"install {package} (`sudo apt install {package}`)"


def _words_of_variable(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise UsageError(f"cannot read {variable}: {error}") from error


def _run(command: Sequence[str]) -> tuple[bool, str]:
    """Returns whether the command succeeded, and what it printed."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_MAX_BUILD_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return False, f"{command[0]} had not ended after {_MAX_BUILD_SECONDS} s"
    except OSError as error:
        return False, f"cannot run {command[0]}: {error.strerror}"
    return done.returncode == 0, done.stdout.decode(errors="replace").strip()


class Compiler:
    def __init__(self, language: Language) -> None:
        self._language = language
        usual = next(filter(shutil.which, language.compilers), language.compilers[0])
        words = _words_of_variable(language.variable) or [usual]
        # In CC="ccache gcc -m64", what stands before the compiler only launches it.
        start = 0
        while start + 1 < len(words) and not words[start + 1].startswith("-"):
            start += 1
        self._launcher, self._program = words[:start], words[start]
        self._flags = [
            *words[start + 1 :],
            "-O2",
            "-g",
            *_words_of_variable(language.flags_variable),
        ]
        self._libraries = [*_words_of_variable("LDFLAGS"), *_words_of_variable("LDLIBS"), "-lm"]
        if not shutil.which(self._program):
            package = "clang" if "clang" in self._program else language.compilers[0]
            raise BuildFailure(
                f"the {language.name} compiler {self._program} was not found: "
                f"{install_advice(package)}, or set {language.variable}"
            )

    @cached_property
    def version(self) -> str:
        return _run([self._program, "--version"])[1].partition("\n")[0]

    def command(self, sources: Sequence[Path], output: Path, instrumented: bool) -> list[str]:
        fortran = self._language is FORTRAN
        arguments = [*self._flags, "-fopenmp"]
        if fortran:
            arguments.append(f"-J{output.parent}")  # where the .mod files go
        arguments += [*build_flags(fortran), *(str(source.absolute()) for source in sources)]
        arguments += ["-o", str(output), *self._libraries]
        if instrumented:
            return compile_command(self._program, arguments)
        return [*self._launcher, self._program, *arguments]

    def _builds_probe(self, *flags: str) -> bool:
        with tempfile.TemporaryDirectory(prefix="hwcount-") as folder:
            source = Path(folder, f"probe{self._language.suffixes[0]}")
            source.write_text(self._language.probe)
            arguments = [*self._flags, *flags, str(source), "-o", f"{folder}/probe"]
            built, _ = _run([self._program, *arguments, *self._libraries])
            return built

    def _why_build_failed(self) -> str:
        if self._builds_probe("-fopenmp"):
            return "it does not compile"
        if not self._builds_probe():
            return (
                f"{self._program} cannot build even an empty program: check "
                f"{self._language.flags_variable}, or {install_advice('build-essential')}"
            )
        package = "libomp-dev" if "lang" in self.version else "libgomp1"  # clang or flang
        return f"{self._program} has no OpenMP runtime: {install_advice(package)}"

    def build(self, sources: Sequence[Path], output: Path, instrumented: bool = False) -> None:
        """Builds a program. An instrumented one is for the compiled source."""
        built, messages = _run(self.command(sources, output, instrumented))
        if not built:
            raise BuildFailure(self._why_build_failed(), messages)
        if not output.is_file():
            raise BuildFailure(f"{self._program} made no program", messages)

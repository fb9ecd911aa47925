"""What a command needs for Python or a JVM to tell hwcount the names of its code and data."""

import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePath

from hwcount import watcher
from hwcount.kernel.libraries import library_path
from hwcount.kernel.process.programs import Program
from hwcount.kernel.process.targets import environment_for, find_program, script_interpreter
from hwcount.watcher.startup import NO_THREAD_FILE

_PYTHON = re.compile(r"python[\d.]*t?d?")
# Each of these only starts the command that follows its own options.
_WRAPPER = re.compile(
    r"env|nice|nohup|numactl|taskset|chrt|time|timeout|stdbuf|setarch|uv|mpirun|mpiexec"
)
# An option, an assignment or a number, which cannot be the program that a wrapper starts.
_WRAPPERS_ARGUMENT = re.compile(r"-.*|\w+=.*|\d[\d.,a-fxsmh-]*", re.S)
_PYTHON_OPTIONS = re.compile(r"-([^cmWX-]*)([cmWX]?)(.*)")
# A JVM refuses an agent while it writes an archive of classes.
_ARCHIVING_OPTION = re.compile(r"-Xshare:dump|-XX:.*(Archive|AOT)")


def _behind_wrappers(words: Sequence[str]) -> int:
    """Returns the index of the program that does the work, or 0 if none is found."""
    names = [PurePath(word).name for word in words]
    if names and _WRAPPER.fullmatch(names[0]):
        for index, name in enumerate(names):
            is_program = _PYTHON.fullmatch(name) or shutil.which(words[index])
            if is_program and not _WRAPPER.fullmatch(name):
                return index
    return 0


def _are_only_wrappers(words: Sequence[str]) -> bool:
    """Any other word may be a program that only its wrapper can find, as `uv run` does."""
    return all(
        _WRAPPER.fullmatch(PurePath(word).name) or _WRAPPERS_ARGUMENT.fullmatch(word)
        for word in words
    )


def _python_arguments(words: Sequence[str]) -> Sequence[str] | None:
    """Returns what follows the interpreter, or None if the program is not Python."""
    if not _PYTHON.fullmatch(PurePath(words[0]).name):
        line = (script_interpreter(shutil.which(words[0]) or words[0]) or "").split()
        words = line[_behind_wrappers(line) :]
    return words[1:] if words and _PYTHON.fullmatch(PurePath(words[0]).name) else None


def _isolating_flag(arguments: Sequence[str]) -> str | None:
    """Returns the option with which Python would not import a sitecustomize from PYTHONPATH."""
    words = iter(arguments)
    for word in words:
        if word == "--check-hash-based-pycs":
            next(words, None)
            continue
        if word in ("-", "--") or not (options := _PYTHON_OPTIONS.fullmatch(word)):
            break
        flags, with_value, value = options.groups()
        if isolating := re.search("[ISE]", flags):
            return f"-{isolating[0]}"
        if with_value in ("c", "m"):
            break
        if with_value and not value:
            next(words, None)
    return None


class RuntimeLaunch:
    """It has the words and the environment with which to start a command.

    The runtime leaves its names in `folder`, which is None if it was not asked to. `obstacle` then
    says why, if there was a runtime to ask, and completes "because ...".
    """

    def __init__(
        self,
        argv: Sequence[str],
        environment: Mapping[str, str] | None,
        may_add_thread: bool,
        cleanup: ExitStack,
    ) -> None:
        self.argv, self.environment = list(argv), environment
        self.folder: Path | None = None
        self.obstacle: str | None = None
        self._cleanup = cleanup
        try:
            index = _behind_wrappers(argv)
            if PurePath(argv[index]).name == "java" and _are_only_wrappers(argv[:index]):
                self._add_java_agent(index)
            elif (arguments := _python_arguments(argv[index:])) is not None:
                self._add_python_watcher(arguments, may_add_thread)
        except OSError as error:
            self.obstacle = f"hwcount could not write a temporary folder ({error.strerror})"

    def _new_folder(self) -> Path:
        made = tempfile.TemporaryDirectory(prefix="hwcount-", ignore_cleanup_errors=True)
        return Path(self._cleanup.enter_context(made)).resolve()

    def _add_java_agent(self, index: int) -> None:
        """JAVA_TOOL_OPTIONS would reach every JVM, but each would then print that it has."""
        agent, java = library_path("libhwcount_java"), Program(find_program(self.argv[index]))
        # A JVM that cannot load its agent does not start.
        if not java.is_java or java.obstacle or "=" in str(agent) or not agent.exists():
            return
        if not any(map(_ARCHIVING_OPTION.match, self.argv)):
            self.folder = self._new_folder()
            self.argv.insert(index + 1, f"-agentpath:{agent}={self.folder}")

    def _add_python_watcher(self, arguments: Sequence[str], may_add_thread: bool) -> None:
        if flag := _isolating_flag(arguments):
            self.obstacle = f"Python's option {flag} keeps hwcount's watcher out"
            return
        folder = self._new_folder()
        if ":" in str(folder):
            self.obstacle = "PYTHONPATH cannot name the temporary folder, whose path has a colon"
            return
        package = folder / "_hwcount_watcher"
        shutil.copytree(Path(watcher.__file__).parent, package, copy_function=shutil.copyfile)
        shutil.copyfile(package / "sitecustomize.py", folder / "sitecustomize.py")
        if not may_add_thread:
            (folder / NO_THREAD_FILE).touch()

        environment = environment_for(self.environment)
        users_path = environment.get("PYTHONPATH")
        if users_path == "":  # after a colon, it would stand for the current folder
            (folder / "empty_pythonpath").touch()
        environment["PYTHONPATH"] = f"{folder}:{users_path}" if users_path else str(folder)
        self.environment, self.folder = environment, folder

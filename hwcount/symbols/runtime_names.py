"""The names that a program's runtime knows and its binaries do not, and why any are missing."""

import re
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np

from hwcount._util.columns import groups
from hwcount.elf.faults import containing_faults
from hwcount.kernel.process.perf_map_files import PerfMap, PerfMapFiles
from hwcount.process_map.address_spaces import AddressSpace
from hwcount.process_map.capture import Capture
from hwcount.symbols.code.java_code import JAVA_MODULE, java_functions
from hwcount.symbols.code.jit import GeneratedCode
from hwcount.symbols.code.perf_maps import perf_map_functions
from hwcount.symbols.data.buffers import Buffer
from hwcount.symbols.python.numba_code import numba_functions
from hwcount.symbols.python.report import Report, read_report
from hwcount.symbols.python.seen_data import seen_buffers
from hwcount.symbols.python.unseen_arrays import NUMPY_MODULE
from hwcount.watcher.startup import NO_THREAD_FILE, REPORT_SUFFIX

_MIN_NOTED_PART = 0.02  # of the samples
_RUNTIME_FILES = {
    "java": re.compile(r"libjvm\.so"),
    "node": re.compile(r"node(js)?|libnode\.so.*"),
    "python": re.compile(r"(lib)?python3[\d.]*t?d?(\.so.*)?"),
}
_MODULES = {"java": JAVA_MODULE, "node": "[node]"}
_REMEDIES = {
    "java": " Start java with `-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit`, or run "
    "`jcmd {pid} Compiler.perfmap` while it is sampled. Both need Java 17.",
    "node": " Start node with `--perf-basic-prof`.",
}
_NO_PYTHON_NAMES = "Python's arrays, objects and Numba functions have no names, because"
_PROBLEMS = {
    "no_thread": "Python's local variables give no names, because hwcount's watcher could not "
    "start its thread.",
    "forked": "Python's local variables give no names after the program's first fork. hwcount's "
    "watcher ended its thread there, because Python warns of a fork with threads.",
    "full": "Some short-lived Python data has no name, because the program made too much of it.",
}
_ONLY_GLOBALS = (
    "Only the arrays that were globals of `__main__` at its exit have names, because the model "
    "would count the work of a thread that watched the others."
)


class Process(NamedTuple):
    """One address space that has samples."""

    space: int
    pid: int
    runtime: str | None
    samples: int
    is_last: bool  # no exec followed


def _runtime_of(space: AddressSpace) -> str | None:
    names = {PurePath(mapping.path).name for mapping in space.mappings}
    found = (name for name, file in _RUNTIME_FILES.items() if any(map(file.fullmatch, names)))
    return next(found, None)


def _processes(capture: Capture) -> list[Process]:
    found = []
    # Not every source has the true pid in its spaces, but each tells processes apart by it.
    last_spaces = {space.pid: number for number, space in enumerate(capture.spaces)}
    for number, rows in groups(capture.sample_spaces):
        space = capture.spaces[number]
        pid = capture.threads[capture.samples.thread[rows[0]]].pid
        is_last = last_spaces[space.pid] == number
        found.append(Process(number, pid, _runtime_of(space), len(rows), is_last))
    return found


class RuntimeNames:
    """Tell it what the runtimes left, and last of all call `add_perf_maps`."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._processes = _processes(capture)
        self._notes: list[str] = []
        self._explained: set[int] = set()  # the spaces whose missing names have a note
        self.code = GeneratedCode(capture)
        self.buffers: list[Buffer] = []
        self.reports: list[Report] = []

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(self._notes))

    def _matters(self, samples: int) -> bool:
        return samples >= max(1, _MIN_NOTED_PART * len(self._capture.samples))

    def _family(self, space: int) -> list[int]:
        """Returns the space and its forks, which have its code where it does."""
        firsts = [one.mappings[:1] for one in self._capture.spaces]
        return [number for number, first in enumerate(firsts) if first == firsts[space]]

    def add_python(self, report: Report, space: int) -> None:
        self.reports.append(report)
        self._explained.update(self._family(space))
        with containing_faults("naming Python's code and data"):
            for member in self._family(space):
                self.code.name(member, numba_functions(report.numba or []))
            self.buffers += seen_buffers(report, self._capture, space)
        if report.numba is None:
            self._notes.append("Numba's code has no names, because this version cannot be read.")
        for problem in report.problems:
            fault = (
                f"Some Python data may have no name, because hwcount's watcher met an {problem}."
            )
            self._notes.append(_PROBLEMS.get(problem, fault))

    def _add_python_file(self, path: Path, process: Process) -> None:
        if report := read_report(path):
            self.add_python(report, process.space)
            if report.numba or report.arrays:
                self._notes += [_ONLY_GLOBALS] if path.with_name(NO_THREAD_FILE).exists() else []
            return
        self._explained.update(self._family(process.space))
        self._notes.append(
            f"{_NO_PYTHON_NAMES} the program did not reach the exit handler in which hwcount's "
            "watcher writes them. A signal, a crash, `os._exit` and `exec` all skip it."
        )

    def add_folder(self, folder: Path) -> None:
        """Takes what the watcher or the Java agent wrote there."""
        for process in self._processes:
            listing, report = (folder / f"{process.pid}{end}" for end in (".java", REPORT_SUFFIX))
            with containing_faults("reading a runtime's names"):
                if process.runtime == "java" and listing.exists():
                    self.code.name(process.space, java_functions(listing))
                elif report.exists() and (process.is_last or process.runtime == "python"):
                    self._add_python_file(report, process)

    def note_unwatched_python(self, cause: str) -> None:
        """`cause` completes "because ...". A Python with one thread and no NumPy loses nothing."""
        capture = self._capture
        for process in self._processes:
            if process.runtime != "python" or process.space in self._explained:
                continue
            threads = np.unique(capture.samples.thread[capture.sample_spaces == process.space])
            mappings = capture.spaces[process.space].mappings
            has_numpy = any(NUMPY_MODULE in mapping.path for mapping in mappings)
            if self._matters(process.samples) and (has_numpy or len(threads) > 1):
                self._explained.add(process.space)
                self._notes.append(f"{_NO_PYTHON_NAMES} {cause}.")

    def _note_on_map(self, process: Process, found: PerfMap) -> str:
        cause = "does not list it" if found.text else found.refusal or "does not exist"
        remedy = _REMEDIES.get(process.runtime or "", "").format(pid=process.pid)
        return f"Generated code has no names, because {found.path} {cause}.{remedy}"

    def add_perf_maps(self, files: PerfMapFiles) -> None:
        for process in self._processes:
            if not process.is_last or not self.code.has_unnamed(process.space):
                continue
            found = files.read(process.pid)
            with containing_faults("reading a perf map"):
                module = _MODULES.get(process.runtime or "")
                self.code.name(process.space, perf_map_functions(found.text, module))
            if process.runtime == "java" and found.text and found.modified < files.began:
                self._notes.append(
                    f"{found.path} was written before the sampling, so it has no name or an old "
                    f"name for code that is newer. `jcmd {process.pid} Compiler.perfmap` renews it."
                )
            is_explained = process.space in self._explained and not found.refusal
            if self._matters(self.code.unnamed_samples(process.space)) and not is_explained:
                self._notes.append(self._note_on_map(process, found))

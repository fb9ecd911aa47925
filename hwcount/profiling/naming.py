"""The naming stage of a live run, with what its Python, JVM or other runtime can add."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

from hwcount._util.progress import Progress
from hwcount.data.capabilities import Evidence
from hwcount.data.recording import Recording
from hwcount.elf.faults import containing_faults
from hwcount.kernel.process.perf_map_files import PerfMapFiles
from hwcount.launch.runtimes import RuntimeLaunch
from hwcount.process_map.capture import Capture, with_notes, with_thread_names
from hwcount.sources.base import Launch, Source
from hwcount.symbols.data.buffers import Buffer
from hwcount.symbols.python.object_lines import with_object_lines
from hwcount.symbols.python.unseen_arrays import with_unseen_arrays_noted
from hwcount.symbols.python.watcher_thread import without_thread
from hwcount.symbols.runtime_names import RuntimeNames
from hwcount.symbols.symbolize import symbolize

_NOT_STARTED_HERE = "hwcount did not start the process"
_NOT_THE_COMMAND = (
    "hwcount watches only a Python that is the command itself, and gets the PYTHONPATH that "
    "hwcount gives it"
)


def recording_with(
    names: RuntimeNames,
    capture: Capture,
    source_text: bool,
    progress: Progress,
    own_buffers: Sequence[Buffer] = (),
    symbols_only: bool = False,
) -> Recording:
    buffers, code = [*own_buffers, *names.buffers], names.code.instructions
    capture = with_notes(capture, names.notes)
    for report in names.reports:
        capture = with_thread_names(capture, report.thread_names)
    recording = symbolize(capture, source_text, progress, buffers, code, symbols_only)
    for report in names.reports:
        recording = without_thread(recording, report.watcher_tid)
        with containing_faults("finding Python's lines"):
            recording = with_object_lines(recording, report, source_text)
    return with_unseen_arrays_noted(recording) if names.reports else recording


class Naming:
    """Make this before a command or a process is measured. Start a command as `launch`."""

    def __init__(
        self,
        source: Source,
        launch: Launch | None,
        pid: int | None,
        symbols_only: bool,
        cleanup: ExitStack,
    ) -> None:
        self._symbols_only = symbols_only
        self._maps = cleanup.enter_context(closing(PerfMapFiles()))
        self._users_launch = launch
        self._runtime: RuntimeLaunch | None = None
        self.launch = launch and replace(launch, monitor=self._maps.follow)
        if pid is not None:
            self._maps.note_family(pid)
        if self.launch and not symbols_only:
            is_sampled = source.capabilities.evidence != Evidence.MODEL_COUNTS
            runtime = RuntimeLaunch(self.launch.argv, self.launch.environment, is_sampled, cleanup)
            self.launch = replace(self.launch, argv=runtime.argv, environment=runtime.environment)
            self._runtime = runtime

    def recording(self, capture: Capture, source_text: bool, progress: Progress) -> Recording:
        names = RuntimeNames(capture)
        if not self._users_launch:
            names.note_unwatched_python(_NOT_STARTED_HERE)
        elif runtime := self._runtime:
            run = replace(capture.run, command=list(self._users_launch.argv))
            capture = replace(capture, run=run)
            if runtime.folder:
                names.add_folder(runtime.folder)
            names.note_unwatched_python(runtime.obstacle or _NOT_THE_COMMAND)
        names.add_perf_maps(self._maps)
        return recording_with(names, capture, source_text, progress, (), self._symbols_only)

"""The `with` block that finds sharing in this process."""

import os
import sys
from collections.abc import Mapping
from contextlib import closing
from types import FrameType
from typing import TYPE_CHECKING, Any, Self

from rich.console import RenderableType

from hwcount._util.progress import Progress
from hwcount.analysis.classified import classify_recording
from hwcount.analysis.options import Options
from hwcount.errors import UsageError
from hwcount.kernel.process.limits import explain_shortages
from hwcount.kernel.process.perf_map_files import PerfMapFiles
from hwcount.kernel.process.targets import OwnProcess
from hwcount.kernel.process.threads import python_thread_names
from hwcount.process_map.capture import Capture, with_line_size, with_thread_names
from hwcount.profiling.naming import recording_with
from hwcount.profiling.profile import Profile
from hwcount.sources.base import Source, Watch
from hwcount.symbols.data.buffers import OwnBuffer, arrays_among, named_buffer, variables_of
from hwcount.symbols.python.report import report_from
from hwcount.symbols.runtime_names import RuntimeNames
from hwcount.watcher.numba_code import numba_symbols
from hwcount.watcher.watching import Watcher, has_gil


def _users_frame(frame: FrameType) -> FrameType:
    """Returns the first frame outside ExitStack.enter_context and the like."""
    while frame.f_globals.get("__name__") == "contextlib" and frame.f_back:
        frame = frame.f_back
    return frame


class BlockProfile(Profile):
    """It has a Profile's results once the block has ended. Entering it again starts afresh."""

    # Where to look for arrays, if not in the frame that has the `with`.
    namespace: Mapping[str, object] | None = None

    def __init__(
        self, source: Source, options: Options, source_text: bool, progress: Progress
    ) -> None:
        self._source = source
        self._options = options
        self._source_text = source_text
        self._progress = progress
        self._named_buffers: list[OwnBuffer] = []
        self._watch: Watch | None = None

    def name(self, label: str, buffer: Any) -> None:
        self._named_buffers.insert(0, named_buffer(label, buffer))

    def _arrays_in(self, frame: FrameType) -> list[OwnBuffer]:
        if self.namespace is not None:
            return arrays_among(self.namespace)
        return arrays_among(variables_of(frame))

    def __enter__(self) -> Self:
        if self._watch:
            raise UsageError("this profile is already sampling; call hwcount.sharing again")
        self._frame = _users_frame(sys._getframe(1))
        self._arrays_at_start = self._arrays_in(self._frame)
        self._target = OwnProcess()
        with explain_shortages():
            self._watch = self._source.watch_own_process()
        # Only without a GIL do threads contend for Python's own objects.
        self._watcher = None if has_gil() else Watcher(finds_arrays=False)
        if self._watcher:
            self._watcher.start()
        return self

    def _buffers_to_name(self) -> list[OwnBuffer]:
        """Returns the buffers in the order in which they claim memory, and lets go of the frame."""
        arrays = [*self._arrays_at_start, *self._arrays_in(self._frame)]
        del self._frame
        for buffer in (*self._named_buffers, *arrays):
            buffer.settle_time()
        # An array that went during the block had its memory before any that came.
        arrays.sort(key=lambda buffer: (buffer.until, -buffer.size))
        return [*self._named_buffers, *arrays]

    def _runtime_names(self, capture: Capture) -> RuntimeNames:
        names = RuntimeNames(capture)
        seen = self._watcher.report() if self._watcher else {}
        names.add_python(report_from({**seen, "numba": numba_symbols()}), space=0)
        with closing(PerfMapFiles()) as maps:
            maps.note_family(self._target.pid)
            names.add_perf_maps(maps)
        return names

    def __exit__(self, *_: object) -> None:
        assert self._watch
        if os.getpid() != self._target.pid:  # a forked child must not stop its parent's sampling
            return
        if sys.is_finalizing():  # a generator's block: nothing can be imported or joined any more
            return
        with closing(self._watch) as watch, explain_shortages():
            self._watch = None
            if self._watcher:
                self._watcher.stop()
            watch.stop()
            self._target.end()
            buffers = self._buffers_to_name()
            capture = watch.capture(self._target, self._progress)
        capture = with_line_size(capture, self._options.line_size)
        capture = with_thread_names(capture, python_thread_names())
        names = self._runtime_names(capture)
        recording = recording_with(names, capture, self._source_text, self._progress, buffers)
        for buffer in buffers:
            buffer.release()
        self._set_view(classify_recording(recording, self._options, self._progress))

    def _has_results(self) -> bool:
        return "_summary" in vars(self)

    if not TYPE_CHECKING:  # or a type checker would accept any attribute

        def __getattr__(self, name: str) -> Any:
            if name in ("_summary", "_view") and not self._has_results():
                raise UsageError(
                    "there are no results until the block `with hwcount.sharing() as profile:` "
                    "has ended; to run a program, give hwcount.sharing its command"
                )
            return object.__getattribute__(self, name)

    def __rich__(self) -> RenderableType:
        return super().__rich__() if self._has_results() else "A profile with no results yet"

    def _repr_html_(self) -> str | None:
        return super()._repr_html_() if self._has_results() else None

"""The `with` block that finds sharing in this process."""

import os
import sys
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from types import FrameType
from typing import TYPE_CHECKING, Any, Self

from rich.console import RenderableType

from hwcount._util.progress import Progress
from hwcount.analysis.options import Options
from hwcount.analysis.views import classify_recording
from hwcount.errors import UsageError
from hwcount.kernel.process.limits import shortages_explained
from hwcount.kernel.process.targets import OwnProcess
from hwcount.profiling.profile import Profile
from hwcount.sources.live.sampler import Sampler
from hwcount.sources.live.session import Session
from hwcount.symbols.code.jit import own_jit_functions
from hwcount.symbols.data.buffers import Buffer, arrays_among, named_buffer, variables_of
from hwcount.symbols.symbolize import symbolize


class BlockProfile(Profile):
    """It has a Profile's results once the block has ended. Entering it again starts afresh."""

    # Where to look for arrays, if not in the frame that has the `with`.
    namespace: Mapping[str, object] | None = None

    def __init__(
        self, sampler: Sampler, options: Options, source_text: bool, progress: Progress
    ) -> None:
        self._sampler, self._options, self._progress = sampler, options, progress
        self._source_text = source_text
        self._named: list[Buffer] = []
        self._session: Session | None = None

    def name(self, label: str, buffer: Any) -> None:
        self._named.insert(0, named_buffer(label, buffer))

    def _arrays_in(self, frame: FrameType) -> list[Buffer]:
        if self.namespace is not None:
            return arrays_among(self.namespace)
        return arrays_among(variables_of(frame))

    def __enter__(self) -> Self:
        if self._session:
            raise UsageError("this profile is already sampling; call hwcount.sharing again")
        self._frame = sys._getframe(1)
        # ExitStack.enter_context, and the like, stand between us and the user's frame.
        while self._frame.f_globals.get("__name__") == "contextlib" and self._frame.f_back:
            self._frame = self._frame.f_back
        self._at_start, self._target = self._arrays_in(self._frame), OwnProcess()
        with shortages_explained():
            self._session = Session(self._sampler, os.getpid(), paused=False)
        return self

    def __exit__(self, *_: object) -> None:
        assert self._session
        if os.getpid() != self._target.pid:  # a forked child must not stop its parent's sampling
            return
        if sys.is_finalizing():  # a generator's block: nothing can be imported or joined any more
            return
        with closing(self._session) as session, shortages_explained():
            self._session = None
            session.stop()
            self._target.end()
            found = [*self._at_start, *self._arrays_in(vars(self).pop("_frame"))]
            capture = session.capture(self._target, [], self._progress)
        # An array that went during the block had its memory before any that came.
        found.sort(key=lambda buffer: (buffer.until, -buffer.size))
        line_size = self._options.line_size or capture.run.line_size
        capture = replace(capture, run=replace(capture.run, line_size=line_size))
        names = ([*self._named, *found], own_jit_functions())
        recording = symbolize(capture, self._source_text, self._progress, *names)
        self._hold(classify_recording(recording, self._options, self._progress))

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if "_summary" not in vars(self) and name in ("_summary", "_view"):
                raise UsageError(
                    "there are no results until the block `with hwcount.sharing() as profile:` "
                    "has ended; to run a program, give hwcount.sharing its command"
                )
            return object.__getattribute__(self, name)

    def __rich__(self) -> RenderableType:
        return super().__rich__() if "_summary" in vars(self) else "A profile with no results yet"

    def _repr_html_(self) -> str | None:
        return super()._repr_html_() if "_summary" in vars(self) else None

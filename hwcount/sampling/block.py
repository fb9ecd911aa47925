"""The `with` block that samples this process."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple, Self

from hwcount._util.plain_text import harmless
from hwcount._util.progress import silent
from hwcount.counting.render.html import paragraphs
from hwcount.data.recording import Recording
from hwcount.errors import UsageError
from hwcount.kernel.process.limits import explain_shortages
from hwcount.kernel.process.targets import OwnProcess
from hwcount.sampling.overflows import CallbackThread, Overflow
from hwcount.sampling.setup import SamplingPlan, plan_sampling
from hwcount.sources.live.perf_session import PerfSession
from hwcount.symbols.symbolize import symbolize

if TYPE_CHECKING:
    import pandas as pd

    from hwcount.sampling.samples import SampleTables

_ROWS_SHOWN = 10
_THROTTLED = "The kernel throttled sampling, so `events` is too low. Sample less often."


class _Overview(NamedTuple):
    heading: list[str]
    busiest_functions: "pd.DataFrame"
    notes: list[str]


class Sampling:
    """What `hwcount.sample` returns. Its tables are there once its `with` block has ended."""

    def __init__(self, plan: SamplingPlan, callback: Callable[[Overflow], object] | None) -> None:
        self._plan = plan
        self._callback = callback
        self._callback_thread: CallbackThread | None = None
        self._recording: Recording | None = None
        self._session: PerfSession | None = None
        self.event: str = plan.event.name
        self.sampled: str = plan.event.formula  # the native events, which may not be the counted
        self.caveat: str | None = "; ".join(plan.event.caveats) or None
        self.precision: int = plan.precision

    def __enter__(self) -> Self:
        if self._session:
            raise UsageError("this sampling has been used; call hwcount.sample again")
        with ExitStack() as on_failure:
            leave_out = []
            if self._callback:
                self._callback_thread = CallbackThread(self._callback, self._plan.with_stores)
                on_failure.callback(self._callback_thread.close)
                leave_out.append(self._callback_thread.tid)
            self._target = OwnProcess()
            with explain_shortages():
                self._session = PerfSession(
                    self._plan.sampler,
                    os.getpid(),
                    paused=False,
                    leave_out=leave_out,
                    with_children=False,
                )
            on_failure.pop_all()
        if self._callback_thread:
            self._callback_thread.spool = self._session.spool
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        assert self._session
        if os.getpid() != self._target.pid:  # a forked child must not stop its parent's events
            return
        if sys.is_finalizing():  # a generator's block: nothing can be imported or joined any more
            return
        with closing(self._session), explain_shortages():
            self._session.stop()
            if self._callback_thread:
                self._callback_thread.close()
            capture = self._session.capture(self._target, silent)
            self._recording = symbolize(capture, source_text=False, progress=silent)
        if self._callback_thread and self._callback_thread.error and not error_type:
            raise self._callback_thread.error

    def _finished_recording(self) -> Recording:
        if self._recording is None:
            raise UsageError("there are no samples until the `with` block has ended")
        return self._recording

    @cached_property
    def _tables(self) -> "SampleTables":
        from hwcount.sampling.samples import SampleTables

        return SampleTables(self._finished_recording(), self.precision > 0, self._plan.with_stores)

    @property
    def lost(self) -> int:
        return self._finished_recording().catalogue.run.lost

    @property
    def throttled(self) -> int:
        return self._finished_recording().catalogue.run.throttled

    @property
    def notes(self) -> list[str]:
        """Why samples, or their names, may be missing."""
        run = self._finished_recording().catalogue.run
        notes = [*(doubt.message for doubt in run.doubts), *run.notes]
        return [_THROTTLED, *notes] if self.throttled else notes

    @property
    def samples(self) -> "pd.DataFrame":
        return self._tables.samples

    def by(self, key: str) -> "pd.DataFrame":
        """Returns totals by "function", "line", "instruction", "thread" or "object".

        Precise samples with addresses are split into `false` and `true` sharing, and `other`.
        """
        return self._tables.by(key)

    @property
    def instructions(self) -> "pd.DataFrame":
        return self.by("instruction")

    @property
    def _title(self) -> str:
        if self.sampled == self.event:
            return f"Samples of {self.event}"
        return f"Samples of {self.event} ({self.sampled})"

    def _overview(self) -> _Overview:
        facts = f"{len(self.samples):,}, precision {self.precision}, {self.lost:,} lost"
        heading = [f"{self._title}: {facts}"]
        if self.caveat:
            heading.append(f"Caveat: {self.caveat}")
        table = self.by("function").dropna(axis="columns", how="all").head(_ROWS_SHOWN)
        return _Overview(heading, table, [f"Note: {note}" for note in self.notes])

    def __repr__(self) -> str:
        if self._recording is None:
            return f"<{self._title}, not yet taken>"
        heading, table, notes = self._overview()
        rows = table.to_string(index=False).split("\n") if len(table) else []
        return "\n".join(map(harmless, [*heading, *rows, *notes]))

    def _repr_html_(self) -> str | None:
        if self._recording is None:
            return None
        heading, table, notes = self._overview()
        rows = table.to_html(index=False, border=0) if len(table) else ""
        return paragraphs(heading) + rows + paragraphs(notes)


def _plain_int(number: int | None) -> int | None:
    """Turns a NumPy integer into an int. Anything else is left for the checks to refuse."""
    return int(number) if isinstance(number, Integral) else number


def sample(
    event: str,
    period: int | None = None,
    *,
    frequency: int | None = None,
    callback: Callable[[Overflow], object] | None = None,
    kernel: bool = False,
) -> Sampling:
    """Sample this process during a `with` block: every `period` events, or `frequency` times a
    second. It is precise where the CPU allows.

    `callback` gets an Overflow for each sample, in a thread that is not sampled. Every call is
    made by the end of the block.
    """
    if callback is not None and not callable(callback):
        raise UsageError(f"the callback must be a function, not {callback!r}")
    plan = plan_sampling(
        event, _plain_int(period), _plain_int(frequency), kernel, wake_each_sample=bool(callback)
    )
    return Sampling(plan, callback)

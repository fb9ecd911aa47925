"""The `with` block that samples this process."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Self

from hwcount._util.plain_text import harmless
from hwcount._util.progress import silent
from hwcount.counting.render.html import paragraphs
from hwcount.data.recording import Recording
from hwcount.errors import UsageError
from hwcount.kernel.process.limits import shortages_explained
from hwcount.kernel.process.targets import OwnProcess
from hwcount.sampling.overflows import Caller, Overflow
from hwcount.sampling.setup import Setup, set_up
from hwcount.sources.live.session import Session
from hwcount.symbols.symbolize import symbolize

if TYPE_CHECKING:
    import pandas as pd

    from hwcount.sampling.samples import SampleTables

_ROWS_SHOWN = 10


class Sampling:
    """Its tables are there once the block has ended."""

    def __init__(self, setup: Setup, callback: Callable[[Overflow], object] | None) -> None:
        self._setup, self._callback = setup, callback
        self._recording: Recording | None = None
        self._session: Session | None = None
        self.event: str = setup.event.name
        self.sampled: str = setup.event.formula  # the native events, which may not be the counted
        self.caveat: str | None = "; ".join(setup.event.caveats) or None
        self.precision: int = setup.precision

    def __enter__(self) -> Self:
        if self._session:
            raise UsageError("this sampling has been used; call hwcount.sample again")
        with ExitStack() as cleanup:
            self._caller = self._callback and Caller(self._callback, self._setup.with_stores)
            if self._caller:
                cleanup.callback(self._caller.close)
            self._target = OwnProcess()
            leave_out = [self._caller.tid] if self._caller else []
            with shortages_explained():
                self._session = Session(
                    self._setup.sampler, os.getpid(), False, leave_out, children=False
                )
            cleanup.pop_all()
        if self._caller:
            self._caller.spool = self._session.spool
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        assert self._session
        if os.getpid() != self._target.pid:  # a forked child must not stop its parent's events
            return
        if sys.is_finalizing():  # a generator's block: nothing can be imported or joined any more
            return
        with closing(self._session), shortages_explained():
            self._session.stop()
            if self._caller:
                self._caller.close()
            self._recording = symbolize(
                self._session.capture(self._target, [], silent), False, silent
            )
        if self._caller and self._caller.error and not kind:
            raise self._caller.error

    def _ended(self) -> Recording:
        if self._recording is None:
            raise UsageError("there are no samples until the `with` block has ended")
        return self._recording

    @cached_property
    def _tables(self) -> "SampleTables":
        from hwcount.sampling.samples import SampleTables

        return SampleTables(self._ended(), self.precision > 0, self._setup.with_stores)

    @property
    def lost(self) -> int:
        return self._ended().catalogue.run.lost

    @property
    def throttled(self) -> int:
        return self._ended().catalogue.run.throttled

    @property
    def notes(self) -> list[str]:
        """Why samples, or their names, may be missing."""
        throttling = "The kernel throttled sampling, so `events` is too low. Sample less often."
        run = self._ended().catalogue.run
        notes = [*(doubt.message for doubt in run.doubts), *run.notes]
        return [throttling, *notes] if self.throttled else notes

    @property
    def samples(self) -> "pd.DataFrame":
        return self._tables.samples

    def by(self, key: str) -> "pd.DataFrame":
        """Totals by "function", "line", "instruction", "thread" or "object".

        Precise samples with addresses are split into `false` and `true` sharing, and `other`.
        """
        return self._tables.by(key)

    @property
    def instructions(self) -> "pd.DataFrame":
        return self.by("instruction")

    @property
    def _title(self) -> str:
        return f"Samples of {self.event}" + f" ({self.sampled})" * (self.sampled != self.event)

    def _overview(self) -> tuple[list[str], "pd.DataFrame", list[str]]:
        """The busiest functions, with the lines above and below them."""
        facts = f"{len(self.samples):,}, precision {self.precision}, {self.lost:,} lost"
        table = self.by("function").dropna(axis="columns", how="all").head(_ROWS_SHOWN)
        caveat = [f"Caveat: {self.caveat}"] if self.caveat else []
        notes = [f"Note: {note}" for note in self.notes]
        return [f"{self._title}: {facts}", *caveat], table, notes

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
    period, frequency = (int(n) if isinstance(n, Integral) else n for n in (period, frequency))
    return Sampling(set_up(event, period, frequency, kernel, prompt=bool(callback)), callback)

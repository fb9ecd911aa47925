"""What a stack says of a wait: its kind by the runtime's entry point, and the user's line."""

import re
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from hwcount.analysis.results import Location
from hwcount.analysis.waits.results import WaitKind
from hwcount.data.code import Frame, InstructionInfo, users_frame
from hwcount.data.recording import Catalogue

# Each is searched for in a library's function, followed by its file. The first that fits decides.
_ENTRY_POINTS: dict[WaitKind, re.Pattern[str]] = {
    "barrier": re.compile(
        r"^GOMP_(parallel|teams|(loop|sections)_end(_cancel)?\b|single_copy)|^gomp_team_end"
        r"|^__kmpc_(fork_|(end_)?reduce|copyprivate)|[bB]arrier|\blatch\b"
    ),
    "join": re.compile(
        r"(pthread|thrd)_\w*join|::join\b|JoinInner|thread::scope|task(wait|group)|^_*wait(pid|id|4)\b"
    ),
    "condition": re.compile(
        r"pthread_cond_|^cnd_|sem_\w*wait|condition_variable|[cC]ondvar|future|semaphore"
        r"|mp[sm]c|atomic\w*wait|atomic.*::wait|::park|doacross"
    ),
    "lock": re.compile(
        r"critical|^GOMP_(atomic|ordered)|^__kmpc_(ordered|atomic)|set_(nest_)?lock|[mM]utex|^mtx_"
        r"|[rR]w[lL]ock|spin_lock|lll_lock|lock_contended|^GOMP_task(loop\w*)?\b|^__kmpc_omp_task\b"
    ),
}
_OPENS_REGION = re.compile(r"GOMP_(parallel|teams)|__kmpc_fork_")
# All of the time in these is lost, and not only that in their spin loops.
_CONTENDED_PATHS = re.compile(r"lll_lock_wait|lock_contended|mutex_lock_slow|__kmp_wait")
_YIELDS = re.compile(r"sched_yield|thrd_yield|::yield|osyield")
_GIL = re.compile(r"take_gil|PyEval_(RestoreThread|AcquireThread)")


class Site(NamedTuple):
    """This is where a thread waits, if it waits at all."""

    kind: WaitKind | None  # None if no entry point was recognised
    entry: str  # the runtime's function that the program called, or ""
    location: Location | None  # None if the thread is in no code of the user's
    in_pool: bool = False  # it is between the parallel regions of an OpenMP runtime
    is_all_waiting: bool = False
    yields: bool = False


def _location(frame: Frame) -> Location:
    return Location(frame.function, frame.file, frame.line)


@cache
def _kind_of(function: str, file: str | None) -> WaitKind | None:
    text = f"{function} {(file or '').rpartition('/')[2]}"
    return next((kind for kind, names in _ENTRY_POINTS.items() if names.search(text)), None)


def _frames_of(code: InstructionInfo) -> list[Frame]:
    return [Frame(code.callee, None, None, True), *code.frames] if code.callee else code.frames


class Sites:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._outermost = set(catalogue.outermost_code)

    def _inner_frames(self, code: int, chain: int) -> tuple[list[Frame], list[Frame]]:
        """Returns the library frames at the top of a stack, and the user's that follow them."""
        catalogue, libraries = self._catalogue, []
        for depth, number in enumerate((code, *catalogue.call_chains[chain])):
            frames = _frames_of(catalogue.code[number]) if depth else catalogue.code[number].frames
            inner = list(takewhile(lambda frame: frame.library, frames))
            libraries += inner
            if len(inner) < len(frames):
                return libraries, frames[len(inner) :]
        return libraries, []

    def at(self, code: int, chain: int) -> Site:
        libraries, own = self._inner_frames(code, chain)
        calls = (code, *self._catalogue.call_chains[chain])
        if libraries and any(_GIL.match(frame.function) for frame in own):
            return Site("lock", "take_gil", _location(own[-1]))
        # One kind of wait is often built of another, so the outermost decides.
        entries = [frame for frame in libraries if _kind_of(frame.function, frame.file)]
        kind = _kind_of(entries[-1].function, entries[-1].file) if entries else None
        in_openmp = any(self._catalogue.code[number].openmp for number in calls[:3])
        in_pool = not own and in_openmp and calls[-1] in self._outermost
        names = " ".join(frame.function for frame in libraries)
        return Site(
            kind=kind,
            entry=entries[-1].function if entries else "",
            location=_location(own[0]) if own else None,
            in_pool=in_pool,
            is_all_waiting=in_pool or kind == "barrier" or bool(_CONTENDED_PATHS.search(names)),
            yields=bool(_YIELDS.search(names)),
        )

    def parallel_region(self, chain: int) -> Location | None:
        """Returns the user's line that opened the innermost OpenMP region of these calls."""
        for number in self._catalogue.call_chains[chain]:
            code = self._catalogue.code[number]
            if code.callee and _OPENS_REGION.match(code.callee):
                return _location(code.frames[users_frame(code.frames)])
        return None

"""A command whose every thread pauses as it starts and as it ends, through ptrace."""

import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from hwcount.errors import EventUnavailable
from hwcount.kernel._native import lib
from hwcount.kernel.calls import checked
from hwcount.kernel.process.procfs import proc_folder
from hwcount.kernel.process.programs import Program
from hwcount.kernel.process.targets import Command

# The requests, options and events of <linux/ptrace.h>.
_CONTINUE, _DETACH, _SEIZE, _LISTEN = 7, 17, 0x4206, 0x4208
_TASK_EVENTS = 0x02 | 0x04 | 0x08 | 0x10 | 0x40  # fork, vfork, clone, exec and exit
_EVENT_EXEC, _EVENT_EXIT, _EVENT_STOP = 4, 6, 128
_OWN_TRACEES = 0x40000000 | 0x20000000  # __WALL and __WNOTHREAD
_STOP_SIGNALS = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)


def _needs_ptrace(pid: int) -> bool:
    """Returns whether the process must be let go. A thread can have only one tracer, so a debugger
    or LeakSanitizer would fail under ours."""
    with suppress(OSError):
        return Program(str(proc_folder(pid) / "exe")).uses_ptrace()
    return False


class TracedCommand(Command):
    """A command whose threads can each be counted from start to end.

    Inherited counters would do without ptrace, but Linux 5.13 to 6.18 do not say what each thread
    had counted when it ended.
    """

    def follow(
        self,
        born: Callable[[int], None],
        ending: Callable[[int], None],
        let_go: Callable[[int], None],
    ) -> None:
        """Starts the command. Each callback is called in another thread, with a thread's id.
        Nothing more is reported of a thread that is let go, or of those that it starts."""
        self._born, self._ending, self._let_go = born, ending, let_go
        self._known = {self.pid}
        self._traces_first_process = True
        seized: Future[None] = Future()
        threading.Thread(target=self._trace, args=(seized,), daemon=True).start()
        try:
            seized.result()
        except OSError as error:
            raise EventUnavailable(
                f"rows for a command's threads need ptrace, which is denied: {error.strerror}"
            ) from error
        self._release()

    def _detach(self, pid: int) -> None:
        self._let_go(pid)
        self._known.discard(pid)
        lib.hwc_trace(_DETACH, pid, 0)
        if pid == self.pid:
            self._traces_first_process = False
            threading.Thread(target=self._watch, daemon=True).start()

    def _resume(self, tid: int, status: int) -> None:
        event, number = status >> 16, os.WSTOPSIG(status)
        if tid not in self._known:
            self._known.add(tid)
            self._born(tid)
        if event == _EVENT_EXIT:
            self._ending(tid)
        if event == _EVENT_EXEC and _needs_ptrace(tid):
            self._detach(tid)
        elif event == _EVENT_STOP and number in _STOP_SIGNALS:
            lib.hwc_trace(_LISTEN, tid, 0)  # it stays stopped, as it would without a tracer
        else:
            signal_to_deliver = 0 if event else number
            lib.hwc_trace(_CONTINUE, tid, signal_to_deliver)

    def _trace(self, seized: Future[None]) -> None:
        try:
            checked(lib.hwc_trace(_SEIZE, self.pid, _TASK_EVENTS))
        except OSError as error:
            seized.set_exception(error)
            return
        seized.set_result(None)
        try:
            with suppress(ChildProcessError):  # all have been let go
                while self._handle_next_stop():
                    pass
        finally:
            # Whatever outlives the command is let go as this thread ends.
            if self._traces_first_process:
                self._note_end()

    def _handle_next_stop(self) -> bool:
        """Waits until a thread stops or ends. Returns False once the command itself has ended."""
        waiting = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT | _OWN_TRACEES)
        assert waiting
        first_ended = waiting.si_pid == self.pid and waiting.si_code != os.CLD_TRAPPED
        if first_ended or self._ended.is_set():
            return False  # the command's status is left for `wait`
        tid, status = os.waitpid(waiting.si_pid, _OWN_TRACEES)
        if os.WIFSTOPPED(status):
            self._resume(tid, status)
        else:
            self._known.discard(tid)
        return True

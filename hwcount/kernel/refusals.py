"""Why the kernel refused an event, and the least change that would help."""

import errno
import os
import re
import resource
from pathlib import Path

PROC = Path("/proc")


def kernel_setting(name: str) -> int | None:
    try:
        return int((PROC / "sys/kernel" / name).read_text())
    except OSError:
        return None


def _under_seccomp() -> bool:
    return bool(
        re.search(r"^Seccomp:\s*2", (PROC / "self/status").read_text(errors="replace"), re.M)
    )


def explain_refusal(error: OSError, other_process: int | None = None) -> str:
    paranoid = kernel_setting("perf_event_paranoid")
    code = error.errno
    if code in (errno.EPERM, errno.EACCES) and paranoid is not None and paranoid > 2:
        level = (
            f"kernel.perf_event_paranoid is {paranoid}; "
            "`sudo sysctl kernel.perf_event_paranoid=2` lets users measure their own programs"
        )
        if code == errno.EACCES or not _under_seccomp():
            return f"perf_event_open is denied: {level}"
    if code in (errno.EPERM, errno.EACCES, errno.ENOSYS):
        if code == errno.EACCES and other_process:
            return (
                f"process {other_process} is another user's, or protected; run as its owner or root"
            )
        if _under_seccomp():
            return (
                "perf_event_open is denied by a seccomp filter; "
                "in Docker, start the container with `--cap-add PERFMON`"
            )
        if code == errno.ENOSYS:
            return "this kernel has no perf_event_open"
        return "perf_event_open is denied by a security policy, such as SELinux or AppArmor"
    if code == errno.EMFILE:
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        return f"the events need more than {limit} file descriptors; raise `ulimit -n`"
    return f"perf_event_open failed: {os.strerror(code or 0)}"

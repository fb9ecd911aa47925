"""Why the kernel refused an event, and the least change that would help."""

import errno
import os
import re
import resource

from hwcount.kernel.host import topology

DENIALS = (errno.EPERM, errno.EACCES, errno.ENOSYS)
NO_PMU = (
    "this machine has no hardware PMU, as is usual in VMs and their containers; "
    "it takes bare metal, or a VM type that passes the PMU through"
)
NO_LOCKED_MEMORY = (
    "no locked memory is left for the sample buffers; raise `ulimit -l`, or end other profilers"
)
_SECCOMP = (
    "perf_event_open is denied by a seccomp filter; "
    "in Docker, start the container with `--cap-add PERFMON`"
)
_PARANOID_DEFAULTS = {3: " (Debian's default)", 4: " (Ubuntu's default)"}


def kernel_setting(name: str) -> int | None:
    """Returns the value of the sysctl kernel.NAME, or None if it cannot be read."""
    try:
        return int((topology.ROOT / "proc/sys/kernel" / name).read_text())
    except OSError:
        return None


def _under_seccomp() -> bool:
    status = (topology.ROOT / "proc/self/status").read_text(errors="replace")
    return bool(re.search(r"^Seccomp:\s*2", status, re.M))


def _paranoid_advice(level: int, needed: int, allows: str) -> str:
    whose = _PARANOID_DEFAULTS.get(level, "")
    return (
        f"kernel.perf_event_paranoid is {level}{whose}; "
        f"`sudo sysctl kernel.perf_event_paranoid={needed}` lets users {allows}"
    )


def _explain_denial(code: int, other_process: int | None, kernel_mode: bool) -> str:
    # A filter answers before the kernel looks at the level, which it denies with EACCES.
    if code != errno.EACCES and _under_seccomp():
        return _SECCOMP
    if code == errno.ENOSYS:
        return "this kernel has no perf_event_open"
    level = kernel_setting("perf_event_paranoid") or 0
    if kernel_mode and level > 1:
        advice = _paranoid_advice(level, 1, "count it, as does CAP_PERFMON at level 2")
        return f"it needs kernel mode, and {advice}"
    if level > 2:
        advice = _paranoid_advice(level, 2, "measure their own programs")
        return f"perf_event_open is denied: {advice}"
    if other_process:
        return f"process {other_process} is another user's, or protected; run as its owner or root"
    if _under_seccomp():
        return _SECCOMP
    return "perf_event_open is denied by a security policy, such as SELinux or AppArmor"


def explain_refusal(
    error: OSError, other_process: int | None = None, kernel_mode: bool = False
) -> str:
    """Returns why perf_event_open failed, as a clause. `other_process` is the pid that was to be
    measured, and `kernel_mode` says whether the event counts the kernel."""
    code = error.errno or 0
    if code in DENIALS:
        return _explain_denial(code, other_process, kernel_mode)
    if code == errno.EMFILE:
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        return f"the events need more file descriptors; raise `ulimit -n` (hard limit: {limit})"
    if code in (errno.ENOENT, errno.EOPNOTSUPP, errno.ENODEV):
        return "the kernel's driver for this CPU does not offer it"
    if code == errno.EINVAL:
        return (
            "the kernel rejects it: its code is not valid here, or its PMU counts only whole CPUs "
            "or both modes together (:uk)"
        )
    return f"perf_event_open failed: {os.strerror(code)}"

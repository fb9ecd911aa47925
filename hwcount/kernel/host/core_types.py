"""Which CPUs of an Intel hybrid are P-cores and which are E-cores, as CPUID tells."""

import re
from typing import Literal

from hwcount.kernel._native import lib
from hwcount.kernel.host import topology

CoreType = Literal["P", "E"]
_TYPES: dict[int, CoreType] = {lib.HWC_P_CORE: "P", lib.HWC_E_CORE: "E"}


def is_virtual() -> bool:
    """Returns whether the CPU says that it is under a hypervisor, which only x86 does."""
    cpuinfo = (topology.ROOT / "proc/cpuinfo").read_text(errors="replace")
    return bool(re.search(r"^flags\s*:.*\bhypervisor\b", cpuinfo, re.M))


def core_type(cpu: int) -> CoreType | None:
    """Returns the CPU's type, or None if it is outside this process's cpuset."""
    found = _TYPES.get(lib.hwc_core_type(cpu))
    if found is None and not lib.hwc_is_hybrid():
        return "P"  # a part without E-cores need not give a type
    return found

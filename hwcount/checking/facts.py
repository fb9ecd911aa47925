"""What a bug report needs to say of the machine and its software."""

import os
import platform
import re
import resource
from contextlib import suppress
from typing import Any

import hwcount
from hwcount.counting.listing import presets_here
from hwcount.events.names import Native, resolve
from hwcount.kernel.host import core_types, topology
from hwcount.kernel.perf.pmus import Pmu, all_pmus

_SYSCTLS = (
    "kernel.perf_event_paranoid",
    "kernel.perf_event_max_sample_rate",
    "kernel.perf_event_mlock_kb",
    "kernel.perf_cpu_time_max_percent",
    "kernel.perf_user_access",
    "kernel.nmi_watchdog",
    "kernel.yama.ptrace_scope",
    "kernel.numa_balancing",
)


def _read(path: str) -> str | None:
    with suppress(OSError):
        return (topology.ROOT / path).read_text(errors="replace").strip()
    return None


def _microcode() -> str | None:
    found = re.search(r"^microcode\s*:\s*(\S+)", _read("proc/cpuinfo") or "", re.M)
    return found[1] if found else None


def _hypervisor_facts() -> dict[str, Any]:
    # Arm has no flag for a hypervisor, so the firmware's maker is the only hint there.
    present = core_types.is_virtual() if platform.machine() == "x86_64" else None
    return {
        "present": present,
        "type": _read("sys/hypervisor/type"),
        "system_vendor": _read("sys/class/dmi/id/sys_vendor"),
    }


def _pmu_facts(pmu: Pmu) -> dict[str, Any]:
    caps = (topology.ROOT / "sys/bus/event_source/devices" / pmu.name).glob("caps/*")
    return {
        "name": pmu.name,
        "type": pmu.type,
        "cpus": topology.cpu_list(pmu.cpus) or pmu.read("cpumask"),
        "caps": {path.name: pmu.read(f"caps/{path.name}") for path in sorted(caps)},
        "format": pmu.fields(),
        "rdpmc": pmu.read("rdpmc"),
    }


def _libc_version() -> str | None:
    with suppress(OSError, ValueError):
        return os.confstr("CS_GNU_LIBC_VERSION")
    return None


def system_facts() -> dict[str, Any]:
    locked = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    return {
        "hwcount": hwcount.__version__,
        "python": f"{platform.python_implementation()} {platform.python_version()}",
        "kernel": platform.release(),
        "glibc": _libc_version(),
        "microcode": _microcode(),
        "hypervisor": _hypervisor_facts(),
        "allowed_cpus": topology.cpu_list(os.sched_getaffinity(0)),
        "locked_memory_limit": None if locked == resource.RLIM_INFINITY else locked,
        # A server has hundreds of uncore PMUs, and hwcount uses none of them.
        "pmus": [_pmu_facts(pmu) for pmu in all_pmus() if not pmu.name.startswith("uncore_")],
        "sysctls": {name: _read(f"proc/sys/{name.replace('.', '/')}") for name in _SYSCTLS},
    }


def _term_facts(factor: int, native: Native) -> dict[str, Any]:
    attr = native.attr
    return {
        "factor": factor,
        "name": native.name,
        "pmu": native.pmu.name,
        "type": attr.type,
        "config": hex(attr.config),
        "config1": hex(attr.config1),
        "config2": hex(attr.config2),
    }


def _preset_codes(name: str) -> list[dict[str, Any]]:
    codes = []
    for part in resolve(name).parts:
        codes += [_term_facts(factor, native) for factor, native in part]
    return codes


def event_facts() -> list[dict[str, Any]]:
    return [
        {
            "name": preset.name,
            "available": preset.available,
            "quality": preset.quality,
            "caveat": preset.caveat,
            "reason": preset.reason,
            "codes": _preset_codes(preset.name),
        }
        for preset in presets_here()
    ]

"""What sysfs says of this machine's CPUs."""

from pathlib import Path

CPUS = Path("/sys/devices/system/cpu")
USUAL_LINE_SIZE = 64


def online_cpus() -> list[int]:
    spans = [span.split("-") for span in (CPUS / "online").read_text().split(",")]
    return [cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)]


def cpu_nodes() -> list[int | None]:
    """By CPU number. A kernel built without NUMA names no node."""
    links = (next(CPUS.glob(f"cpu{cpu}/node[0-9]*"), None) for cpu in range(max(online_cpus()) + 1))
    return [int(link.name.removeprefix("node")) if link else None for link in links]


def cache_line_size() -> int:
    try:
        return int((CPUS / "cpu0/cache/index0/coherency_line_size").read_text()) or USUAL_LINE_SIZE
    except OSError:  # many arm64 VMs describe no caches
        return USUAL_LINE_SIZE

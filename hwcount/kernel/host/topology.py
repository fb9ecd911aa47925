"""What sysfs says of this machine's CPUs."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

ROOT = Path("/")  # tests put a made-up machine here
USUAL_LINE_SIZE = 64


def cpu_folder() -> Path:
    return ROOT / "sys/devices/system/cpu"


def parse_cpu_list(text: str, limit: int = 1 << 20) -> list[int]:
    """Returns the numbers in text such as 0-3,8. The text may come from a damaged file, so `limit`
    bounds both the numbers and how many there are."""
    spans = [span.split("-") for span in text.strip().split(",") if span]
    ranges = [range(int(span[0]), min(int(span[-1]) + 1, limit)) for span in spans]
    return list(islice(chain.from_iterable(ranges), limit))


def cpu_list(cpus: Iterable[int]) -> str:
    """Returns the CPUs as the kernel and taskset write them: 0-3,8."""
    runs: list[list[int]] = []
    for cpu in sorted(cpus):
        if runs and cpu == runs[-1][-1] + 1:
            runs[-1].append(cpu)
        else:
            runs.append([cpu])
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def online_cpus() -> list[int]:
    return parse_cpu_list((cpu_folder() / "online").read_text())


def _node_of(cpu: int) -> int | None:
    link = next(cpu_folder().glob(f"cpu{cpu}/node[0-9]*"), None)
    return int(link.name.removeprefix("node")) if link else None


def cpu_nodes() -> list[int | None]:
    """Returns each CPU's NUMA node, by CPU number. A kernel built without NUMA names none."""
    return [_node_of(cpu) for cpu in range(max(online_cpus()) + 1)]


def cache_line_size() -> int:
    try:
        size = (cpu_folder() / "cpu0/cache/index0/coherency_line_size").read_text()
        return int(size) or USUAL_LINE_SIZE
    except OSError:  # many arm64 VMs describe no caches
        return USUAL_LINE_SIZE


def read_text(path: Path) -> str | None:
    """Returns the file's text less any space round it, or None if it cannot be read."""
    with suppress(OSError):
        return path.read_text().strip()
    return None

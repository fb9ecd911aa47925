"""What sysfs says of this machine's CPUs."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, groupby, islice
from pathlib import Path

ROOT = Path("/")  # tests put a made-up machine here
USUAL_LINE_SIZE = 64


def cpu_folder() -> Path:
    return ROOT / "sys/devices/system/cpu"


def parse_cpu_list(text: str, limit: int = 1 << 20) -> list[int]:
    spans = [span.split("-") for span in text.strip().split(",") if span]
    ranges = [range(int(span[0]), min(int(span[-1]) + 1, limit)) for span in spans]
    return list(islice(chain.from_iterable(ranges), limit))


def cpu_list(cpus: Iterable[int]) -> str:
    """As the kernel and taskset write them: 0-3,8."""
    runs = groupby(enumerate(sorted(cpus)), lambda pair: pair[1] - pair[0])
    spans = [[cpu for _, cpu in run] for _, run in runs]
    return ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)


def online_cpus() -> list[int]:
    return parse_cpu_list((cpu_folder() / "online").read_text())


def cpu_nodes() -> list[int | None]:
    """By CPU number. A kernel built without NUMA names no node."""
    cpus = range(max(online_cpus()) + 1)
    links = (next(cpu_folder().glob(f"cpu{cpu}/node[0-9]*"), None) for cpu in cpus)
    return [int(link.name.removeprefix("node")) if link else None for link in links]


def cache_line_size() -> int:
    try:
        size = (cpu_folder() / "cpu0/cache/index0/coherency_line_size").read_text()
        return int(size) or USUAL_LINE_SIZE
    except OSError:  # many arm64 VMs describe no caches
        return USUAL_LINE_SIZE


def read_text(path: Path) -> str | None:
    with suppress(OSError):
        return path.read_text().strip()
    return None

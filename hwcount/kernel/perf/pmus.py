"""The PMUs that sysfs lists, with their aliases and the fields of their codes."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hwcount.kernel.host import topology

_CONFIGS = ("config", "config1", "config2")


def _devices() -> Path:
    return topology.ROOT / "sys/bus/event_source/devices"


@dataclass(frozen=True)
class Pmu:
    name: str
    type: int
    cpus: frozenset[int] = field(repr=False)  # empty unless it belongs to cores

    def read(self, file: str) -> str | None:
        with suppress(OSError):
            return (_devices() / self.name / file).read_text().strip()
        return None

    def _listed(self, folder: str) -> list[str]:
        # Files such as NAME.scale describe another.
        paths = (_devices() / self.name / folder).glob("*")
        return sorted(path.name for path in paths if not path.suffix)

    def supported_cpus(self) -> frozenset[int]:
        """Returns the CPUs on which its events can sample."""
        listed = topology.parse_cpu_list(self.read("cpumask") or "")
        return self.cpus or frozenset(listed or topology.online_cpus())

    def aliases(self) -> dict[str, str]:
        return {name.lower(): name for name in self._listed("events")}

    def fields(self) -> list[str]:
        return self._listed("format")

    def _set(self, configs: dict[str, int], name: str, value: int) -> None:
        layout = f"{name}:0-63" if name in _CONFIGS else None
        if name in self.fields():
            layout = self.read(f"format/{name}")
        if not layout:
            raise ValueError(f"{self.name} has no term {name!r}; it has {', '.join(self.fields())}")
        word, _, spans = layout.partition(":")
        bits = topology.parse_cpu_list(spans)
        if word not in configs or value >> len(bits):
            raise ValueError(f"{value:#x} does not fit in {name}, which is {layout}")
        for place, bit in enumerate(bits):
            configs[word] = configs[word] & ~(1 << bit) | (value >> place & 1) << bit

    def encode(self, terms: str) -> tuple[int, int, int]:
        """From perf's `event=0x3c,umask=1,inv`, or an alias. A later term replaces an earlier."""
        configs, aliases = dict.fromkeys(_CONFIGS, 0), self.aliases()
        words = [word.strip() for word in terms.split(",")]
        spelt = [
            self.read(f"events/{aliases[w.lower()]}") if w.lower() in aliases else w for w in words
        ]
        for term in ",".join(filter(None, spelt)).split(","):
            name, equals, text = (part.strip() for part in term.partition("="))
            try:
                value = int(text, 0) if equals else 1
            except ValueError:
                raise ValueError(f"{name} needs a number, not {text!r}") from None
            self._set(configs, name, value)
        return configs["config"], configs["config1"], configs["config2"]


def all_pmus() -> list[Pmu]:
    pmus = []
    for folder in sorted(_devices().glob("*")):
        bare = Pmu(folder.name, 0, frozenset())
        cpus = topology.parse_cpu_list(bare.read("cpus") or "")
        if not cpus and folder.name == "cpu":
            cpus = topology.online_cpus()
        if kind := bare.read("type"):
            pmus.append(Pmu(folder.name, int(kind), frozenset(cpus)))
    return pmus


def core_pmus() -> list[Pmu]:
    """More than one on a hybrid CPU, and none on most VMs."""
    return sorted((pmu for pmu in all_pmus() if pmu.cpus), key=lambda pmu: min(pmu.cpus))

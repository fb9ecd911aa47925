"""The PMUs that sysfs lists, with their aliases and the fields of their codes."""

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
        return topology.read_text(_devices() / self.name / file)

    def _names_in(self, folder: str) -> list[str]:
        # A file such as NAME.scale only describes NAME.
        paths = (_devices() / self.name / folder).glob("*")
        return sorted(path.name for path in paths if not path.suffix)

    def supported_cpus(self) -> frozenset[int]:
        """Returns the CPUs on which its events can sample."""
        listed = topology.parse_cpu_list(self.read("cpumask") or "")
        return self.cpus or frozenset(listed or topology.online_cpus())

    def aliases(self) -> dict[str, str]:
        """Returns the names of its events, each keyed by itself in lower case."""
        return {name.lower(): name for name in self._names_in("events")}

    def fields(self) -> list[str]:
        return self._names_in("format")

    def _layout_of(self, name: str) -> str:
        """Returns the bits that a term sets, in a form such as config:0-7,32-35."""
        layout = None
        if name in self.fields():
            layout = self.read(f"format/{name}")
        elif name in _CONFIGS:
            layout = f"{name}:0-63"
        if not layout:
            raise ValueError(f"{self.name} has no term {name!r}; it has {', '.join(self.fields())}")
        return layout

    def _set_term(self, configs: dict[str, int], name: str, value: int) -> None:
        layout = self._layout_of(name)
        word, _, spans = layout.partition(":")
        bits = topology.parse_cpu_list(spans)  # which have the same form
        if word not in configs or value >> len(bits):
            raise ValueError(f"{value:#x} does not fit in {name}, which is {layout}")
        for place, bit in enumerate(bits):
            configs[word] &= ~(1 << bit)
            configs[word] |= (value >> place & 1) << bit

    def _expand_aliases(self, terms: str) -> list[str]:
        """Returns the terms one by one, with each alias replaced by those that it stands for."""
        aliases = self.aliases()
        expanded = []
        for word in map(str.strip, terms.split(",")):
            alias = aliases.get(word.lower())
            text = self.read(f"events/{alias}") if alias else word
            if text:
                expanded += text.split(",")
        return expanded or [""]  # an empty list of terms is an error, as an unknown term is

    def encode(self, terms: str) -> tuple[int, int, int]:
        """Returns config, config1 and config2 for perf's `event=0x3c,umask=1,inv`, or for an alias.
        A later term replaces an earlier one."""
        configs = dict.fromkeys(_CONFIGS, 0)
        for term in self._expand_aliases(terms):
            name, equals, text = (part.strip() for part in term.partition("="))
            try:
                value = int(text, 0) if equals else 1
            except ValueError:
                raise ValueError(f"{name} needs a number, not {text!r}") from None
            self._set_term(configs, name, value)
        return configs["config"], configs["config1"], configs["config2"]


def all_pmus() -> list[Pmu]:
    pmus = []
    for folder in sorted(_devices().glob("*")):
        cpus = topology.parse_cpu_list(topology.read_text(folder / "cpus") or "")
        if not cpus and folder.name == "cpu":
            cpus = topology.online_cpus()
        if kind := topology.read_text(folder / "type"):
            pmus.append(Pmu(folder.name, int(kind), frozenset(cpus)))
    return pmus


def core_pmus() -> list[Pmu]:
    """Returns the cores' own PMUs. A hybrid CPU has more than one, and most VMs have none."""
    return sorted((pmu for pmu in all_pmus() if pmu.cpus), key=lambda pmu: min(pmu.cpus))

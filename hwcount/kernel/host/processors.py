"""Which model each CPU is."""

from typing import NamedTuple

from hwcount.kernel.host import topology


class Processor(NamedTuple):
    identity: str  # VENDOR-FAMILY-MODEL-STEPPING or arm-IMPLEMENTER-PART, in hexadecimal
    name: str | None


def parse_identity(fields: dict[str, str]) -> str:
    """Returns the identity of a CPU with these fields in /proc/cpuinfo, or "unknown"."""
    try:
        if "CPU part" in fields:
            implementer, part = int(fields["CPU implementer"], 0), int(fields["CPU part"], 0)
            return f"arm-{implementer:02X}-{part:03X}"
        family, model = int(fields["cpu family"]), int(fields["model"])
        stepping = int(fields["stepping"]) if fields["stepping"].isdigit() else 0
        return f"{fields['vendor_id']}-{family:X}-{model:02X}-{stepping:X}"
    except (KeyError, ValueError):
        return "unknown"


def processors() -> dict[int, Processor]:
    """Returns each CPU's model by its number. There is always at least one."""
    found = {}
    for block in (topology.ROOT / "proc/cpuinfo").read_text(errors="replace").split("\n\n"):
        pairs = (line.partition(":") for line in block.splitlines())
        fields = {key.strip(): value.strip() for key, _, value in pairs}
        if fields.get("processor", "").isdigit():
            identity = parse_identity(fields)
            found[int(fields["processor"])] = Processor(identity, fields.get("model name"))
    return found or {0: Processor("unknown", None)}

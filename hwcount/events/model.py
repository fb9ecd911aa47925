"""What the counting model makes of an event. events/model.toml has its presets."""

from functools import cache

from hwcount.errors import TableError
from hwcount.events.cores import tables_for_every_core, tables_version
from hwcount.events.files import MODEL_TABLE, Layer, read_table, shipped_table
from hwcount.events.names import SOFTWARE, Event, split_modes
from hwcount.events.presets import Core, Formula, preset_name
from hwcount.kernel.shared.count_kinds import KINDS

# Those of perf's generic names that mean the same as a preset.
_PRESET_BY_GENERIC_NAME = {
    "cycles": "TOT_CYC",
    "cpu-cycles": "TOT_CYC",
    "ref-cycles": "REF_CYC",
    "instructions": "TOT_INS",
    "branches": "BR_INS",
    "branch-instructions": "BR_INS",
    "branch-misses": "BR_MSP",
    "l1-dcache-loads": "LD_INS",
    "l1-dcache-stores": "SR_INS",
    "l1-dcache-load-misses": "L1_LDM",
    "l1-dcache-store-misses": "L1_STM",
}
_NOT_MODELLED = "it needs an event of the CPU's own, which the model does not have"


@cache
def _core(version: object) -> Core:
    """The argument serves only as the cache's key."""
    kinds = Layer(native={kind: number for number, kind in enumerate(KINDS)})
    # The user's come first: another way to count a shipped preset on a CPU is not for the model.
    layers = [*tables_for_every_core(), shipped_table("presets"), kinds, read_table(MODEL_TABLE)]
    return Core("model", "The counting model", layers)


def model_core() -> Core:
    """Returns the model's presets, with those that the user has made of other presets."""
    return _core(tables_version())


def needs_pmu(event: Event) -> bool:
    """Returns whether it is a hardware event, and not one that the kernel counts."""
    return not event.parts or any(native.pmu != SOFTWARE for native in event.natives())


def model_formula(spelling: str, kernel: bool = False) -> Formula:
    """Returns the formula of a hardware event. Its terms are among KINDS, unless it is absent."""
    name, suffix = split_modes(spelling)
    core = model_core()
    preset = _PRESET_BY_GENERIC_NAME.get(name.lower(), preset_name(name))
    if preset not in core.entries:
        return Formula(absent=_NOT_MODELLED)
    try:
        formula = core.preset(preset)
    except TableError:  # the user's formula names an event from a core's own table
        return Formula(absent=_NOT_MODELLED)
    if any(term not in KINDS for _, term in formula.terms):
        return Formula(absent=_NOT_MODELLED)
    if not formula.absent and ("k" in suffix or (kernel and not suffix)):
        return Formula(absent="the model sees only user mode")
    return formula

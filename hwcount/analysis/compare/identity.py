"""What makes something in one run the same as something in another.

Addresses differ between runs, so things are matched by their names.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from hwcount.analysis.results import Access, Finding, Instruction, Risk

Item = TypeVar("Item")


def finding_identity(finding: Finding) -> Hashable:
    """A finding is known by its allocation site or its variable, or else by its busiest code."""
    shared = finding.object
    if shared.allocated_at or shared.storage == "global":
        return shared.storage, shared.allocated_at, shared.name  # a line may allocate several
    busiest = finding.accesses[0]
    return shared.storage, busiest.function, busiest.file, busiest.line


def risk_identity(risk: Risk) -> Hashable:
    """A stack's name has its thread's id, so such a risk is known by its fields."""
    shared = risk.object
    if shared.storage != "stack":
        return shared.storage, shared.allocated_at, shared.name
    return shared.storage, *(field for field in risk.fields if not field.startswith("0x"))


def access_identity(access: Access) -> Hashable:
    return access.function, access.file, access.line, access.field, access.op, access.kind


def instruction_identity(instruction: Instruction) -> Hashable:
    return instruction.module, instruction.offset, instruction.function


def group_alike(items: Iterable[Item], identity: Callable[[Item], Hashable]) -> list[list[Item]]:
    """Returns the items of each identity, in the order in which the identities first appear."""
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(identity(item), []).append(item)
    return list(groups.values())

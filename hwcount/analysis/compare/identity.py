"""What makes something in one run the same as something in another.

Addresses differ between runs, so things are matched by their names.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

from hwcount.analysis.classify import thresholds
from hwcount.analysis.results import (
    Access,
    Finding,
    Identity,
    Instruction,
    Risk,
    SharedObject,
    count_with_invalidations,
)


class Identified(Protocol):
    @property
    def identity(self) -> Identity: ...


Item = TypeVar("Item")
Known = TypeVar("Known", bound=Identified)


def with_ids(findings: Iterable[Finding]) -> list[Finding]:
    """Findings that nothing tells apart are numbered, from the second on."""
    seen: Counter[str] = Counter()
    named = []
    for finding in findings:
        plain_id = finding.identity.id
        seen[plain_id] += 1
        suffix = f"#{seen[plain_id]}" if seen[plain_id] > 1 else ""
        named.append(replace(finding, id=plain_id + suffix))
    return named


def match_by_identity(runs: Sequence[Sequence[Known]]) -> list[dict[int, list[Known]]]:
    """Returns each thing as the runs have it, by the number of each run that does.

    Those with one id always match. Two ids match if one is an alias of the other, and no run has
    both.
    """
    by_id: dict[str, dict[int, list[Known]]] = {}
    for number, things in enumerate(runs):
        for thing in things:
            by_id.setdefault(thing.identity.id, {}).setdefault(number, []).append(thing)
    possible = {
        own_id: {name for own in match.values() for name in own[0].identity.possible_ids}
        for own_id, match in by_id.items()
    }
    links = [
        (own, alias) for own in by_id for alias in possible[own] & by_id.keys() if alias != own
    ]
    # Ids that are each other's aliases come first, and then the longest.
    links.sort(key=lambda link: (link[0] not in possible[link[1]], -len(link[1]), link))
    for own_id, alias in links:
        if own_id in by_id and alias in by_id and by_id[alias].keys().isdisjoint(by_id[own_id]):
            by_id[alias] |= by_id.pop(own_id)
    return list(by_id.values())


def _holds(outer: str, inner: str) -> bool:
    return inner.startswith(outer) and not re.match(r"\w", inner[len(outer) :])


def further_fields(finding: Finding, known: Collection[str]) -> list[str]:
    """Returns the fields beyond the known ones to which it has spread, if they cost enough."""
    added = [
        field
        for field in finding.identity.fields
        if field.part
        and not any(_holds(field.name, one) or _holds(one, field.name) for one in known)
    ]
    part = sum(field.part for field in added)
    count = part * sum(map(count_with_invalidations, finding.accesses))
    is_enough = part >= thresholds.MIN_NEW_FIELDS_PART and count >= thresholds.MIN_NEW_FIELDS_COUNT
    return [field.name for field in added] if known and is_enough else []


def object_identity(shared: SharedObject) -> Hashable:
    """It holds only among the runs of one build, as it has a source line."""
    return shared.storage, shared.allocated_at, shared.name


def risk_identity(risk: Risk) -> Hashable:
    """A stack's name has its thread's id, so such a risk is known by its fields."""
    shared = risk.object
    if shared.storage != "stack":
        return object_identity(shared)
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

"""How the source code gets at an access: `job->total`, `part[1]`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hwcount.data.types import Layout, Step, is_subscript, steps_to


@dataclass(frozen=True)
class AccessPath:
    """`name` is an object of this layout, a pointer to one, or a pointer to several."""

    name: str
    layout: int
    kind: Literal["object", "pointer", "elements"] = "object"
    first_index: int | None = 0  # None if the bounds of a Fortran array are not known
    # One of the two: where in it an instruction always lands, or where it lies.
    offset: int | None = None
    address: int | None = None

    @property
    def is_receiver(self) -> bool:
        """Whether it is just a method's own object, whose name does not say which that is."""
        return self.name in ("this", "self")

    def _subscript(self, element: Layout, position: int) -> str:
        if self.first_index is None:
            return f"({position + 1} in storage order)"
        index = self.first_index + position
        return f"({index})" if element.language == "fortran" else f"[{index}]"

    def steps(self, layouts: Sequence[Layout], offset: int, size: int) -> list[Step]:
        """Returns the parts of the name of the field at `offset`. The first is the variable."""
        layout = layouts[self.layout]
        if not layout.size:
            return []
        variable = Step(self.name, self.layout)
        if self.kind == "object":
            return [variable, *steps_to(layouts, self.layout, offset, size)]
        index, inside = divmod(offset, layout.size)
        rest = steps_to(layouts, self.layout, inside, size)
        if self.kind == "elements" or index:
            return [variable, Step(self._subscript(layout, index), self.layout), *rest]
        if not rest:
            return [Step(f"*{self.name}", self.layout)]
        if not rest[0].text.startswith("."):
            return [Step(f"(*{self.name})", self.layout), *rest]
        arrow = rest[0]._replace(text=f"->{rest[0].text[1:]}")
        return [variable, arrow, *rest[1:]]


def spelled_in_full(steps: Sequence[Step]) -> str:
    """Returns the expression that the steps make, as the start of a longer one."""
    name = ""
    is_pointer = False  # a shared_ptr, which the source must dereference
    for step in steps:
        if step.role == "capture":
            name = step.text.lstrip(".->")
        elif step.role == "payload":
            is_pointer = step.text.startswith("->")
        elif is_pointer:
            name += step.text.replace(".", "->", 1)
            is_pointer = False
        else:
            name += step.text
    return f"*{name}" if is_pointer else name


def spelled(steps: Sequence[Step]) -> str:
    """Returns the name of a field."""
    if steps and steps[-1].role == "count":
        strength = steps[-1].text.lstrip(".")
        return f"{strength} reference count of {spelled_in_full(steps[:-1])}"
    while len(steps) > 2 and steps[-1].role == "wrapped" and not is_subscript(steps[-2]):
        steps = steps[:-1]
    return spelled_in_full(steps)

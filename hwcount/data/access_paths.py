"""How the source code gets at an access: `job->total`, `part[1]`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hwcount.data.types import Layout, Step, steps_to


@dataclass(frozen=True)
class AccessPath:
    """`name` is an object of this layout, a pointer to one, or a pointer to several."""

    name: str
    layout: int
    kind: Literal["object", "pointer", "elements"] = "object"
    first_index: int = 0
    # One of the two: where in it an instruction always lands, or where it lies.
    offset: int | None = None
    address: int | None = None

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
            number = self.first_index + index
            subscript = f"({number})" if layout.language == "fortran" else f"[{number}]"
            return [variable, Step(subscript, self.layout), *rest]
        if not rest:
            return [Step(f"*{self.name}", self.layout)]
        if not rest[0].text.startswith("."):
            return [Step(f"(*{self.name})", self.layout), *rest]
        arrow = rest[0]._replace(text=f"->{rest[0].text[1:]}")
        return [variable, arrow, *rest[1:]]


def spelled(steps: Sequence[Step]) -> str:
    return "".join(step.text for step in steps)

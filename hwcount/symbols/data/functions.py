"""The functions of a run, read within one budget of work."""

from collections.abc import Sequence

from hwcount.data.code import InstructionInfo, users_frame
from hwcount.decoding.function_values import FunctionValues
from hwcount.decoding.instruction import Architecture
from hwcount.elf import Image
from hwcount.process_map.modules import CodeAddress
from hwcount.symbols.data.base_variables import BaseVariable, FunctionVariables
from hwcount.symbols.dwarf.globals import GlobalVariables
from hwcount.symbols.dwarf.scopes import ScopeReader
from hwcount.symbols.dwarf.types import TypeReader
from hwcount.symbols.work_budget import STEPS_PER_INSTRUCTION, WorkBudget

MAX_FUNCTION_BYTES = 32 << 10
_MAX_LIBRARY_FUNCTION_BYTES = 2 << 10
_MAX_NOTED_FUNCTIONS = 3


class Functions:
    """Reads each function once. A `number` is that of a place in the code."""

    def __init__(
        self,
        architecture: Architecture,
        places: Sequence[CodeAddress],
        code: Sequence[InstructionInfo],
        types: TypeReader,
        global_variables: GlobalVariables,
    ) -> None:
        self.architecture = architecture
        self.places = places
        self.code = code
        self.types = types
        self._globals = global_variables
        self._budget = WorkBudget()
        self._scope_readers: dict[Image, ScopeReader] = {}
        self._locals: dict[tuple[int, int], list[BaseVariable]] = {}
        # These are keyed by the function's image and its address there.
        self._values: dict[tuple[Image, int], FunctionValues] = {}
        self._variables: dict[tuple[Image, int], FunctionVariables | None] = {}
        self._skipped_functions: dict[tuple[Image, int], str] = {}  # their names

    def is_the_users(self, number: int) -> bool:
        frames = self.code[number].frames
        own_frame = frames[users_frame(frames)]
        return bool(own_frame.line) and not own_frame.library

    def values_at(self, number: int) -> FunctionValues | None:
        """Returns the function round a place. No further one is begun once the budget is spent."""
        place, is_the_users = self.places[number], self.is_the_users(number)
        bounds = place.image.function_range(place.address) if place.image else None
        limit = MAX_FUNCTION_BYTES if is_the_users else _MAX_LIBRARY_FUNCTION_BYTES
        if not place.image or not bounds or bounds.size > limit:
            return None
        key = (place.image, bounds.start)
        if key not in self._values:
            if self._budget.is_spent:
                if is_the_users:
                    self._skipped_functions[key] = self.code[number].frames[-1].function
                return None
            code = place.image.read(bounds.start, bounds.size)
            values = self._values[key] = FunctionValues(self.architecture, code, bounds.start)
            handled = len(values.addresses) + values.executed_count
            self._budget.spend(STEPS_PER_INSTRUCTION * handled)
        return self._values[key] if self._values[key].states else None

    def _read_variables(self, image: Image, values: FunctionValues) -> FunctionVariables | None:
        if not (info := image.dwarf):
            return None
        with image.damage.ignoring("DWARF"):
            if image not in self._scope_readers:
                self._scope_readers[image] = ScopeReader(info, self._budget)
            if scope := self._scope_readers[image].at(values.addresses[0]):
                return FunctionVariables(
                    self.architecture, image, values, scope, self.types, self._globals
                )
        return None

    def variables_at(self, number: int) -> FunctionVariables | None:
        """Returns None unless the place is in the user's own code, and DWARF describes that."""
        image = self.places[number].image
        if not image or not self.is_the_users(number) or not (values := self.values_at(number)):
            return None
        key = (image, values.addresses[0])
        if key not in self._variables:
            self._variables[key] = self._read_variables(image, values)
        return self._variables[key]

    def locals(self, function: FunctionVariables, number: int, index: int) -> list[BaseVariable]:
        """Returns the locals of the user's line, and of the calls that it was inlined into."""
        if (number, index) not in self._locals:
            frames = self.code[number].frames
            are_the_users = [not frame.library for frame in frames[users_frame(frames) :]]
            self._locals[number, index] = function.locals_at(index, are_the_users[::-1])
        return self._locals[number, index]

    def call_at(self, values: FunctionValues, number: int) -> int | None:
        """Returns the index of a call, whose place is one byte before its return address."""
        return values.call_before(self.places[number].address + 1)

    def notes(self) -> list[str]:
        """Returns a note on the functions that the budget did not reach, if there are any."""
        if not self._skipped_functions:
            return []
        names = list(dict.fromkeys(self._skipped_functions.values()))
        listed = ", ".join(names[:_MAX_NOTED_FUNCTIONS])
        if len(names) > _MAX_NOTED_FUNCTIONS:
            listed += f" and {len(names) - _MAX_NOTED_FUNCTIONS:,} more"
        return [
            "Some fields may be shown as offsets, because naming reached its limit of work. This "
            "affects only the heap, stack and mapped memory that these functions access or "
            f"allocate: {listed}."
        ]

"""A limit on the work of reading functions, which is the slow part of naming fields.

It counts steps and not time, so that a capture gets the same names on any machine, idle or busy.
"""

# The weights follow the measured time of each kind of work.
STEPS_PER_ENTRY = 1  # of DWARF, each time that it is walked past
STEPS_PER_INSTRUCTION = 2  # when it is lifted, and each time that it is executed symbolically
STEPS_PER_ADDRESS_RANGE = 5  # a variable's location that is parsed, or a unit that is searched
# This is two or three seconds of work: 20 to 25 functions of a large C or C++ program.
MAX_STEPS = 100_000


class WorkBudget:
    def __init__(self) -> None:
        self.steps_left = MAX_STEPS

    def spend(self, steps: int) -> None:
        self.steps_left -= steps

    @property
    def is_spent(self) -> bool:
        return self.steps_left <= 0

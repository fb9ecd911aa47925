"""This package works out which memory a sample touched, from its registers and the code round it.

A decoder (`x86_64`, `x86_64_capstone` or `aarch64`) lifts each instruction to the few effects that
`instruction` defines. Nothing else here depends on the architecture.

For one sampled address, `paths` finds the instructions that must run just before and after it, and
`symbolic_execution` runs their effects on unknown values. `solver` expresses such a value in terms
of the sampled registers, and `address_plans` does so for each access that matters. The results are
`formulas`, which are evaluated for all the samples at that address at once. Where a load has
overwritten its index, `load_bases` finds the pointer that is left.

`function_values` executes a whole function in the same way, so that naming can tell through which
variable an access goes.
"""

import platform

from hwcount._util.interpreter import FREE_THREADED
from hwcount.decoding.instruction import Architecture
from hwcount.errors import SourceUnavailable


def architecture_named(machine: str) -> Architecture | None:
    """Returns the decoder for a machine, or None. iced-x86 is installed only on x86-64."""
    if machine == "x86_64" and FREE_THREADED:
        from hwcount.decoding.x86_64_capstone import CapstoneX86_64

        return CapstoneX86_64()
    if machine == platform.machine() == "x86_64":
        from hwcount.decoding.x86_64 import X86_64

        return X86_64()
    if machine in ("aarch64", "arm64"):
        from hwcount.decoding.aarch64 import AArch64

        return AArch64()
    return None


def host_architecture() -> Architecture:
    if architecture := architecture_named(platform.machine()):
        return architecture
    raise SourceUnavailable(f"hwcount samples x86-64 and aarch64, not {platform.machine()}")

"""From the code round a sampled address, and the registers there, to the data it touches."""

import platform

from hwcount._util.interpreter import FREE_THREADED
from hwcount.decoding.instruction import Architecture
from hwcount.errors import SourceUnavailable


def architecture_named(machine: str) -> Architecture | None:
    """None without a decoder: that for x86-64 is built only for x86-64."""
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

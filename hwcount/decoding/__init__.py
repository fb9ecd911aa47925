"""From the code round a sampled address, and the registers there, to the data it touches."""

import platform

from hwcount.decoding.instruction import Architecture
from hwcount.errors import SourceUnavailable


def host_architecture() -> Architecture:
    # Each imports a decoder that is installed only on its own architecture.
    machine = platform.machine()
    if machine == "x86_64":
        from hwcount.decoding.x86_64 import X86_64

        return X86_64()
    if machine == "aarch64":
        from hwcount.decoding.aarch64 import AArch64

        return AArch64()
    raise SourceUnavailable(f"hwcount samples x86-64 and aarch64 programs, not {machine}")

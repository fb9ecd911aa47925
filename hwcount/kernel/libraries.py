"""The shared libraries that are built beside the extension, for other programs to load."""

from pathlib import Path


def library_path(name: str) -> Path:
    return Path(__file__).absolute().with_name(f"{name}.abi3.so")

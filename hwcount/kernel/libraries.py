"""The shared libraries that are built beside the extension, for other programs to load."""

from pathlib import Path

FOLDER = Path(__file__).absolute().parent


def library_path(name: str) -> Path:
    return FOLDER / f"{name}.abi3.so"

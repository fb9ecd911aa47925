"""ELF files: their segments, symbols, unwinding rules and separate debug files."""

from hwcount.elf.image import Image, open_image

__all__ = ["Image", "open_image"]

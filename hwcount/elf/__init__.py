"""This package reads ELF files: their segments, symbols, unwinding rules and debug files.

`image.Image` is one open file, and the way in to the rest. It reads each part on first use:
symbols with `symtab`, and function bounds and unwinding rules with `call_frames`. `sections`
unpacks the DWARF, which `dwarf` then reads. `linkage` lists a program's libraries.

No error in reading may cost the run. `damage` notes and contains those that are the file's fault,
and `faults` those that are hwcount's own.
"""

from hwcount.elf.image import Image, open_image

__all__ = ["Image", "open_image"]

"""What the user is told of damaged binaries."""

from collections.abc import Iterable

from hwcount.elf import Image


def damage_notes(images: Iterable[Image]) -> list[str]:
    notes = set()
    for image in images:
        if causes := "; ".join(sorted(image.damage.causes)):
            notes.add(f"Names from {image.path} may be missing: {causes}.")
    return sorted(notes)

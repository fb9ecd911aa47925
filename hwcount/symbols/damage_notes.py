"""What the user is told of damaged binaries."""

from collections.abc import Iterable

from hwcount.elf import Image

_MAX_CAUSES = 3  # each of a thousand .dwo files may be missing


def damage_notes(images: Iterable[Image]) -> list[str]:
    notes = set()
    for image in images:
        causes = sorted(image.damage.causes)
        if len(causes) > _MAX_CAUSES + 1:
            causes[_MAX_CAUSES:] = [f"and there are {len(causes) - _MAX_CAUSES:,} more such causes"]
        if causes:
            notes.add(f"Names from {image.path} may be missing: {'; '.join(causes)}.")
    return sorted(notes)

"""A program to damage, with a recorded run of it."""

import platform
import signal
import struct

import perf_files
import pytest

import hwcount
from hwcount.elf import open_image

SOURCE = "false_struct_fields.c"
FLAGS = ("-O2", "-no-pie")


@pytest.fixture(autouse=True)
def no_hang():
    """Fails any test that hangs, in the modules that import this."""
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("it hangs"))
    signal.alarm(30)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


class Program:
    """This is a copy to damage, and a perf.data in which two threads share its `stats`."""

    def __init__(self, built, folder):
        image = open_image(built)
        self.elf = image.elf
        self.whole = built.read_bytes()
        self.path = folder / "a.out"
        symbols = self.elf.get_section_by_name(".symtab").iter_symbols()
        at = {symbol.name: symbol["st_value"] for symbol in symbols}
        page = at["worker"] - at["worker"] % 4096
        records = perf_files.mapping(page, 4096, page - image.extent[0], "/elsewhere/a.out")
        records += perf_files.contention(300, at["stats"], 16, at["worker"]).tobytes()
        # The variables of a function are read only for memory that has no symbol.
        records += perf_files.contention(100, 0x7000_0000, 16, at["worker"]).tobytes()
        self.data = folder / "perf.data"
        self.data.write_bytes(perf_files.file_form(records, machine=platform.machine()))
        self.patch()

    def header(self, name):
        return self.elf["e_shoff"] + 64 * self.elf.get_section_index(name)

    def start(self, name):
        return self.elf.get_section_by_name(name)["sh_offset"]

    def patch(self, *changes):
        """Writes the program afresh. Each change is an offset, a struct format and a value."""
        content = bytearray(self.whole)
        for offset, form, value in changes:
            struct.pack_into(form, content, offset, value)
        self.path.write_bytes(content)
        self.path.chmod(0o755)

    def load(self):
        profile = hwcount.load(self.data, binaries=self.path.parent)
        assert profile.verdict == "false_sharing"
        return profile


def damage_note(notes):
    return " ".join(note for note in notes if note.startswith("Names from"))

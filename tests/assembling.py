"""Known instructions of both architectures, as the GNU assembler makes them."""

import platform

import pytest
from elftools.elf.elffile import ELFFile
from support import need, run

from hwcount.decoding import architecture_named
from hwcount.decoding.address_plans import plan_addresses
from hwcount.decoding.paths import Function

START = 0x400000


class Assembler:
    def __init__(self, machine, folder):
        if machine == "x86_64" and platform.machine() != machine:
            pytest.skip("the x86-64 decoder is installed only on x86-64")

        self.architecture = architecture_named(machine)
        self._machine, self._folder = machine, folder

    def assemble(self, text):
        """Returns the code, and the address of the label `here`, or else of its end."""
        head = ".intel_syntax noprefix" if self._machine == "x86_64" else ".arch armv8.4-a+sve"
        text = text if "here:" in text else f"{text}; here: nop"
        tools = "" if self._machine == platform.machine() else f"{self._machine}-linux-gnu-"
        unit = self._folder / "a.o"
        run(need(f"{tools}as"), "-o", unit, input=f"{head}\n{text}\n")
        with unit.open("rb") as file:
            elf = ELFFile(file)
            (here,) = elf.get_section_by_name(".symtab").get_symbol_by_name("here")
            return elf.get_section_by_name(".text").data(), START + here["st_value"]

    def plan(self, text, frame_pointer=False):
        code, ip = self.assemble(text)
        path = Function(self.architecture, code, START).path(ip)
        return plan_addresses(self.architecture, path, frame_pointer)

"""Say what works on this machine, what does not, and the least change that would fix it."""

import argparse
from dataclasses import asdict

import hwcount
from hwcount.cli import options, writing
from hwcount.plain_text import aligned


def declare(parser: argparse.ArgumentParser) -> None:
    options.declare_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from hwcount.diagnosis import diagnose

    writing.check_outputs(arguments)
    machine, checks = hwcount.machine(), diagnose()
    title = (
        f"{machine.model or machine.identity}, {machine.architecture}, {machine.cpus} CPUs, "
        f"{machine.line_size}-byte lines"
    )
    rows = [[{True: "yes", False: "NO", None: "-"}[c.ok], c.name, c.detail] for c in checks]
    document = {"schema": 1, "machine": asdict(machine), "checks": list(map(asdict, checks))}
    writing.write_result("\n".join([title, "", *aligned(rows, "<")]), lambda: document, arguments)
    return 0

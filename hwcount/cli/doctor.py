"""Say what works on this machine, what does not, and the least change that would fix it."""

import argparse
from dataclasses import asdict

import hwcount
from hwcount._util.plain_text import aligned
from hwcount.cli import options, writing
from hwcount.cli.statuses import FAILED_CHECK

_ANSWERS = {True: "yes", False: "NO", None: "-"}


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--check",
        action="store_true",
        help="also run work with known answers through each counter and source, and exit with 1 "
        "if one disagrees",
    )
    options.declare_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from hwcount.diagnosis import diagnose, diagnose_model

    writing.check_outputs(arguments)
    machine = hwcount.machine()
    checks = [*diagnose(), *diagnose_model()]
    title = (
        f"{machine.model or machine.identity}, {machine.architecture}, {machine.cpus} CPUs, "
        f"{machine.line_size}-byte lines"
    )
    rows = [[_ANSWERS[check.ok], check.name, check.detail] for check in checks]
    document = {"schema": 1, "machine": asdict(machine), "checks": list(map(asdict, checks))}
    lines = [title, "", *aligned(rows, "<")]
    status = 0
    if arguments.check:
        from hwcount.checking import privacy, report, text

        found = report.run_checks()
        lines += text.render(found.counts, found.sources)
        document = privacy.anonymised(document | found.to_dict())
        status = FAILED_CHECK if found.totals["disagrees"] else 0
    writing.write_result("\n".join(lines), lambda: document, arguments)
    return status

"""The baselines of a pytest run, and which of their entries its tests have matched."""

import os
from pathlib import Path

import pytest

import hwcount

NAME = "hwcount-baselines"


class Baselines:
    """A file may serve many tests, so an entry is unmatched only if it is so in all of them."""

    def __init__(self, config: pytest.Config) -> None:
        folder = config.invocation_params.dir
        given, to_write = map(config.getoption, ("hwcount_baseline", "hwcount_write_baseline"))
        self._default: Path | None = folder / given if given else None
        self._to_write: Path | None = folder / to_write if to_write else None
        self._unmatched: dict[str, list[str]] = {}  # by file
        self._accepted: list[str] = []  # a line for each finding
        self._added = 0
        self._check_files()

    def _check_files(self) -> None:
        if not (self._default or self._to_write):
            return
        from hwcount.storage.baseline_file import check_for_adding, read_baseline

        try:
            read_baseline(self._default)
            if self._to_write:
                check_for_adding(self._to_write)
        except hwcount.Error as error:
            raise pytest.UsageError(str(error)) from None

    def file_for(self, item: pytest.Item, given: str | os.PathLike[str] | None) -> Path | None:
        """A marker's path starts from the folder of its test."""
        if given is None:
            return self._default
        path = item.path.parent / given
        is_yet_to_be_written = self._to_write and path.resolve() == self._to_write.resolve()
        return None if is_yet_to_be_written and not path.exists() else path

    def verdict_of(self, item: pytest.Item, profile: "hwcount.Profile") -> str:
        """Takes note of a test's run, and returns the verdict without the accepted findings."""
        if result := profile.baseline:
            earlier = self._unmatched.get(result.file, result.unmatched)
            self._unmatched[result.file] = [name for name in earlier if name in result.unmatched]
        for finding in profile.findings:
            if finding.accepted:
                reason = f": {finding.accepted_reason}" if finding.accepted_reason else "."
                self._accepted.append(f"{item.nodeid} has {finding.id}, which is accepted{reason}")
        if self._to_write:
            self._added += len(profile.write_baseline(self._to_write))
            return "inconclusive" if profile.doubts else "clean"
        return result.verdict if result else profile.verdict

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not (self._accepted or self._unmatched or self._added):
            return
        from hwcount._util.plain_text import harmless
        from hwcount.analysis.compare.acceptance import note_on_unmatched
        from hwcount.analysis.plurals import plural

        lines = self._accepted + [
            note_on_unmatched(file, ids) for file, ids in self._unmatched.items() if ids
        ]
        if self._added:
            lines.append(f"Added {plural(self._added, 'finding')} to {self._to_write}.")
        if lines:
            terminalreporter.write_sep("-", "hwcount: baselines")
        for line in lines:
            terminalreporter.write_line(harmless(line))

"""What a file seems to be, so that no output replaces something that cannot be made again."""

import os
import re
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

RECORDING_MARK = "hwcount-format"
RECORDING_MARK_OFFSET = 30  # where a zip has the name of its first member
PATCH_MARK = "# This patch is from hwcount."
BASELINE_MARK = "# This is a baseline for hwcount."
MARKDOWN_MARK = "<!-- hwcount diff -->"
START_BYTES = 8192


class FileKind(StrEnum):
    REPORT = "a report"
    RECORDING = "an hwcount recording"
    TABLE = "an event table or other TOML file"
    PERF_DATA = "a perf recording"
    PROGRAM = "a program or library"
    SCRIPT = "a script"
    SOURCE = "source code"
    BUILD_FILE = "a build file"
    ARCHIVE = "an archive"


_SIGNATURES = {
    FileKind.REPORT: rb'\s*(\{\s*"schema"|<!doctype html>|<\?xml[^>]*>\s*<testsuites)|'
    + f"{re.escape(PATCH_MARK)}|{re.escape(MARKDOWN_MARK)}".encode(),
    FileKind.RECORDING: rb"(?s).{%d}%b" % (RECORDING_MARK_OFFSET, RECORDING_MARK.encode()),
    FileKind.TABLE: rb"\[core\.|# hwcount suite found|" + re.escape(BASELINE_MARK.encode()),
    FileKind.PERF_DATA: rb"PERFILE2|2ELIFREP|PERFFILE",
    # ELF, static libraries, Java classes, LLVM bitcode and WebAssembly.
    FileKind.PROGRAM: rb"\x7fELF|!<arch>\n|!<thin>\n|\xca\xfe\xba\xbe|BC\xc0\xde|\x00asm",
    FileKind.SCRIPT: rb"#!",
}
_SUFFIXES = {
    FileKind.REPORT: ".json .html .htm .xml",
    FileKind.RECORDING: ".hwc",
    FileKind.TABLE: ".toml",
    FileKind.PROGRAM: ".o .a .so .mod .rlib .pyc .jar .exe",
    FileKind.SCRIPT: ".sh .bash .zsh .ksh .csh .fish .sbatch .slurm .pbs .pl .rb .lua .tcl .awk",
    FileKind.SOURCE: """
        .c .h .i .cc .cp .cpp .cxx .c++ .cppm .ixx .hh .hpp .hxx .h++ .ii .inc .inl .ipp .tcc .tpp
        .f .for .ftn .fpp .f77 .f90 .f95 .f03 .f08 .f18 .cuf .cu .cuh .hip .cl .ispc .s .asm .ll
        .rs .py .pyi .pyx .pxd .ipynb .go .java .kt .scala .cs .swift .zig .d .nim .jl .r .m .mm
        .hs .ml .adb .ads .pas .chpl .upc .js .mjs .ts .php .ld
    """,
    FileKind.BUILD_FILE: ".mk .mak .make .cmake .ninja .am .ac .bzl .bazel .gradle",
    FileKind.ARCHIVE: ".zip .tar .tgz .gz .bz2 .xz .zst .whl",
}
_BUILD_FILES = (
    *("makefile", "gnumakefile", "cmakelists.txt", "meson.build", "sconstruct", "dockerfile"),
    *("cargo.toml", "pyproject.toml", "go.mod", "pom.xml"),
)
_LINE_OF_SOURCE = re.compile(
    rb"""(?mx) ^[ \t]* (
        \#[ \t]* (include[ \t]*[<"] | define[ \t]+[A-Z_] | ifndef[ \t] | pragma[ \t])
        | (int|void|fn|func) [ \t]+ main [ \t]* \(
        | import[ \t]+[\w.]+$ | from[ \t]+[\w.]+[ \t]+import[ \t] | def[ \t]+\w+\(
        | (?i: implicit[ \t]+none | end[ \t]+(program|module|subroutine) ) \b
        | \.PHONY:
    )"""
)


def kind_by_signature(start: bytes) -> FileKind | None:
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, start):
            return kind
    return None


def _kind_by_name(name: str) -> FileKind | None:
    path = Path(name.lower())
    if path.name in _BUILD_FILES:
        return FileKind.BUILD_FILE
    for kind, suffixes in _SUFFIXES.items():
        if path.suffix in suffixes.split():
            return kind
    if path.stem in ("makefile", "gnumakefile"):
        return FileKind.BUILD_FILE
    if path.name.startswith("perf.data"):
        return FileKind.PERF_DATA
    return None


def _names(path: Path) -> list[str]:
    """Returns the file's names: the given one, its target's, and its hard links' beside it."""
    target = path.resolve()
    names = [path.name, target.name]
    status = target.stat()
    if status.st_nlink > 1:
        with suppress(OSError), os.scandir(target.parent) as entries:
            names += [entry.name for entry in entries if entry.inode() == status.st_ino]
    return names


def start_of(path: Path) -> bytes:
    with suppress(PermissionError), path.open("rb") as file:
        return file.read(START_BYTES)
    return b""


def kinds_of(path: Path) -> list[FileKind]:
    """Returns every kind that a regular file may be.

    Its names count only where its first bytes do not settle it, since an output may have any name.
    """
    start = start_of(path)
    if certain := kind_by_signature(start):
        return [certain]
    kinds = [kind for name in _names(path) if (kind := _kind_by_name(name))]
    is_markup = start.lstrip().startswith((b"<", b"{"))  # which may quote source
    if not is_markup and _LINE_OF_SOURCE.search(start):
        kinds.append(FileKind.SOURCE)
    # Some file systems mark every file executable, so this is the last resort.
    if not kinds and not is_markup and os.access(path, os.X_OK):
        kinds.append(FileKind.PROGRAM)
    return kinds

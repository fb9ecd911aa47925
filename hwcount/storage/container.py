"""The .hwc file: a zip with a version. docs/internals/recording-format.md describes it."""

import json
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec

from hwcount._util.file_kinds import RECORDING_MARK, RECORDING_MARK_OFFSET
from hwcount._util.outputs import replacing
from hwcount.errors import RecordingError

VERSION = 1
MAX_RECORDING_BYTES = 8 << 30  # unpacked
MAX_CATALOGUE_BYTES = 256 << 20
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_MAX_NUMBER = 1 << 128
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, RuntimeError)

Model = TypeVar("Model")


@contextmanager
def writing(path: Path) -> Iterator[zipfile.ZipFile]:
    with (
        replacing(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(RECORDING_MARK, f"{VERSION}\n", zipfile.ZIP_STORED)
        yield archive


def converted(value: object, kind: type[Model]) -> Model:
    """Converts the value to a type with the same attributes: to or from its schema."""
    return msgspec.convert(value, kind, from_attributes=True)


# The standard library's JSON keeps the lone surrogates that stand for a path's undecodable bytes.
def write_json(archive: zipfile.ZipFile, name: str, model: object) -> None:
    archive.writestr(name, json.dumps(msgspec.to_builtins(model)))


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    if name not in archive.namelist():
        raise ValueError(f"it has no {name}")
    member = archive.getinfo(name)
    if member.compress_type not in _METHODS:
        raise ValueError(f"{name} is neither stored nor deflated")
    with archive.open(member) as file:
        # Asked for all of it, zipfile unpacks gigabytes before it looks at the stated size.
        return file.read(member.file_size + 1)


def _bounded_number(kind: Callable[[str], float], text: str) -> float:
    number = kind(text)
    if not abs(number) < _MAX_NUMBER:  # which NaN is not either
        raise ValueError(f"the number {text:.30} is out of range")
    return number


def read_json(archive: zipfile.ZipFile, name: str, model: type[Model]) -> Model:
    whole, real = partial(_bounded_number, int), partial(_bounded_number, float)
    text = read_member(archive, name)
    document = json.loads(text, parse_int=whole, parse_float=real, parse_constant=real)
    return msgspec.convert(document, model, str_keys=True)


def _check_size_and_version(archive: zipfile.ZipFile, path: Path) -> None:
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    catalogue_bytes = sum(size for name, size in sizes.items() if "/" not in name)
    if sum(sizes.values()) > MAX_RECORDING_BYTES or catalogue_bytes > MAX_CATALOGUE_BYTES:
        raise RecordingError(
            f"{path} is too large: the limit is {MAX_RECORDING_BYTES >> 30} GiB unpacked, "
            f"with {MAX_CATALOGUE_BYTES >> 20} MiB of names"
        )
    version = int(read_member(archive, RECORDING_MARK))
    if not 1 <= version <= VERSION:
        raise RecordingError(
            f"{path} has format version {version}, and this hwcount reads up to version "
            f"{VERSION}; a newer hwcount may read it"
        )


@contextmanager
def reading(path: Path) -> Iterator[zipfile.ZipFile]:
    """Yields the open file. Damage, also that met inside the block, raises RecordingError."""
    try:
        with path.open("rb") as file:
            start = file.read(RECORDING_MARK_OFFSET + len(RECORDING_MARK))
            if not start.endswith(RECORDING_MARK.encode()):
                cause = "not an hwcount recording" if start else "empty"
                raise RecordingError(f"{path} is {cause}")
            with zipfile.ZipFile(file) as archive:
                _check_size_and_version(archive, path)
                yield archive
    except (*_DAMAGE, msgspec.ValidationError) as error:
        cut = "not a zip" in str(error) or isinstance(error, EOFError)
        detail = "its end is missing" if cut else error
        raise RecordingError(f"{path} is truncated or damaged: {detail}") from error
    except MemoryError as error:
        raise RecordingError(f"there is not enough memory to unpack {path}") from error
    except OSError as error:
        raise RecordingError(f"cannot read {path}: {error.strerror or error}") from error

"""Builds the C parts and chooses the dependencies. Everything else is in pyproject.toml."""

import copy
import os
import shlex
import subprocess
import sysconfig
import tomllib
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Such a Python has no stable ABI, so its wheel is for one version.
FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


def compiles_for_x86_64() -> bool:
    """Returns whether the compiler does, which may be a cross-compiler."""
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC"))
    return subprocess.check_output([*compiler, "-dumpmachine"]).startswith(b"x86_64")


class BuildExtensions(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        """Returns a name that does not depend on the Python that builds the file.

        Python 3.15 adds the platform to the suffix, and older ones would not find such a file.
        The plain libraries use nothing of Python's, and have this name under every Python: programs
        built with `hwcount cc` hold the path of one.
        """
        is_versioned = FREE_THREADED and fullname.endswith(("_native", "_uncounted"))
        suffix: str = sysconfig.get_config_var("EXT_SUFFIX") if is_versioned else ".abi3.so"
        return fullname.replace(".", "/") + suffix

    def build_extension(self, ext: Extension) -> None:
        """Builds it in a folder of its own. Libraries compile the same sources with different
        flags, so in a parallel build they would take each other's object files."""
        command = copy.copy(self)
        command.build_temp = str(Path(self.build_temp, ext.name))
        build_ext.build_extension(command, ext)


def files(*patterns: str) -> list[str]:
    return sorted(str(path) for pattern in patterns for path in Path("csrc").glob(pattern))


def library(name: str, sources: list[str], *flags: str, needs: str = "") -> Extension:
    """Describes a plain shared library. It is an Extension only to be built and shipped."""
    return Extension(
        f"hwcount.kernel.libhwcount_{name}",
        sources=sources,
        depends=files("*/*.h"),
        extra_compile_args=["-std=gnu11", "-O2", "-fvisibility=hidden", *flags],
        # Lazy binding would run the dynamic loader inside malloc.
        extra_link_args=["-Wl,-z,now"],
        libraries=["dl", "pthread", *needs.split()],
    )


def translated_library(name: str, feed: list[str]) -> Extension:
    """Describes the translator's runtime with one feed. It must leave the program's vector
    registers alone, so it has no C library, and nothing that would call one, whatever CFLAGS asks
    for."""
    flags = ["-mgeneral-regs-only", "-fno-stack-protector", "-fno-sanitize=all", "-fno-lto"]
    flags += ["-U_FORTIFY_SOURCE", "-fno-strict-aliasing"]
    extension = library(name, feed + files("translated/*.c", "common/mailbox.c"), *flags)
    extension.libraries = []
    # A compiler that calls some other function by itself must not cost the user all of hwcount.
    extension.optional = "-Werror" not in os.environ.get("CFLAGS", "")
    extension.depends += ["csrc/translated/exports.map"]
    extension.extra_link_args += [
        "-nostdlib",
        "-fno-sanitize=all",
        "-Wl,-z,defs,-z,initfirst,--version-script=csrc/translated/exports.map",
    ]
    return extension


def uncounted_module() -> Extension:
    return Extension(
        "hwcount.kernel._uncounted",
        sources=files("uncounted/*.c"),
        depends=files("counts/*.h"),
        define_macros=[] if FREE_THREADED else [("Py_LIMITED_API", "0x030B0000")],
        extra_compile_args=["-std=gnu11", "-O2"],
    )


def dependencies() -> list[str]:
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))
    lists: dict[str, list[str]] = project["tool"]["hwcount"]["dependencies"]
    return lists["always"] + lists["free-threaded" if FREE_THREADED else "with-gil"]


HEAP = [path for path in files("heap/*.c") if not path.endswith("operator_new.c")]
PROFILER = files("common/profiler.c")
COUNTERS = files("native/counters.c", "native/event.c", "native/model_calls.c")
MODEL = files("exact/*.c", "common/maps_file.c", "common/remote_heap.c") + PROFILER
COUNTING_MODEL = files("counts/*.c", "common/maps_file.c") + PROFILER
CALLBACKS = MODEL + files("callbacks/*.c")
PLUGIN = files("emulated/qemu.c", "emulated/locking.c")
TRANSLATED = [
    translated_library("translated", MODEL + files("translated_exact/*.c")),
    translated_library("translated_counts", COUNTING_MODEL + files("translated_counts/*.c")),
]

setup(
    install_requires=dependencies(),
    cmdclass={"build_ext": BuildExtensions},
    cffi_modules=["csrc/native/build_ffi.py:ffi"],
    ext_modules=[
        uncounted_module(),
        library("heap", HEAP, "-fno-builtin"),
        library("heap_cxx", HEAP + files("heap/operator_new.c"), "-fno-builtin", "-DWRAPS_NEW"),
        library("launch", files("launch/*.c", "common/locking.c", "common/program.c") + PROFILER),
        library("regions", files("regions/*.c") + COUNTERS + PROFILER),
        library("java", files("java/*.c")),
        library("signal", files("signal/*.c", "common/channel.c") + PROFILER),
        library(
            "exact",
            CALLBACKS + files("compiled/*.c", "common/locking.c"),
            "-fno-omit-frame-pointer",
            needs="atomic",
        ),
        library("plugin", CALLBACKS + PLUGIN + files("emulated/plugin.c"), "-DSITE_SHIFT=1"),
        library(
            "plugin_counts",
            COUNTING_MODEL + PLUGIN + files("emulated_counts/*.c", "common/mailbox.c"),
        ),
        *(TRANSLATED if compiles_for_x86_64() else []),
    ],
    options={} if FREE_THREADED else {"bdist_wheel": {"py_limited_api": "cp311"}},
)

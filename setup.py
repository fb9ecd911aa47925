"""Builds the C parts. Everything else is in pyproject.toml."""

from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class StableNames(build_ext):
    """Python 3.15 adds the platform to the suffix, and older ones would not find such a file."""

    def get_ext_filename(self, fullname: str) -> str:
        return f"{fullname.replace('.', '/')}.abi3.so"


def files(*patterns: str) -> list[str]:
    return sorted(str(path) for pattern in patterns for path in Path("csrc").glob(pattern))


def library(name: str, sources: list[str], *flags: str, needs: str = "") -> Extension:
    """A plain shared library. It is an Extension only to be built and shipped."""
    return Extension(
        f"hwcount.kernel.libhwcount_{name}",
        sources=sources,
        depends=files("*/*.h"),
        extra_compile_args=["-std=gnu11", "-O2", "-fvisibility=hidden", *flags],
        # Lazy binding would run the dynamic loader inside malloc.
        extra_link_args=["-Wl,-z,now"],
        libraries=["dl", "pthread", *needs.split()],
        py_limited_api=True,
    )


HEAP = files("heap/malloc.c", "heap/model_link.c", "heap/track.c")
PROFILER = files("common/profiler.c")
MODEL = files("exact/*.c", "native/remote_heap.c") + PROFILER

setup(
    cmdclass={"build_ext": StableNames},
    cffi_modules=["csrc/native/build_ffi.py:ffi"],
    ext_modules=[
        library("heap", HEAP, "-fno-builtin"),
        library("heap_cxx", HEAP + files("heap/operator_new.c"), "-fno-builtin", "-DWRAPS_NEW"),
        library("launch", files("launch/*.c", "common/*.c")),
        library("regions", files("regions/*.c", "native/counters.c", "native/event.c") + PROFILER),
        library("signal", files("signal/*.c") + PROFILER),
        library(
            "exact",
            MODEL + files("compiled/*.c", "common/locking.c"),
            "-fno-omit-frame-pointer",
            needs="atomic",
        ),
        library("plugin", MODEL + files("emulated/*.c"), "-DSITE_SHIFT=1"),
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)

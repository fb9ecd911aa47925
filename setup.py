"""Builds the C parts. Everything else is in pyproject.toml."""

from setuptools import Extension, setup


def heap_library(name: str, *sources: str) -> Extension:
    """A plain shared library for LD_PRELOAD. It is an Extension only to be built and shipped."""
    return Extension(
        f"hwcount.kernel.{name}",
        sources=[f"csrc/heap/{source}" for source in ("track.c", "malloc.c", *sources)],
        depends=["csrc/heap/table.h", "csrc/heap/track.h"],
        extra_compile_args=["-std=gnu11", "-O2", "-fvisibility=hidden", "-fno-builtin"],
        define_macros=[("WRAPS_NEW", None)] if sources else [],
        # Lazy binding would run the dynamic loader inside malloc.
        extra_link_args=["-Wl,-z,now"],
        libraries=["dl"],
        py_limited_api=True,
    )


setup(
    cffi_modules=["csrc/native/build_ffi.py:ffi"],
    ext_modules=[
        heap_library("libhwcount_heap"),
        heap_library("libhwcount_heap_cxx", "operator_new.c"),
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)

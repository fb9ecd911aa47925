import pytest
from source_support import cc, without_system_debug_files  # noqa: F401
from support import CORPUS


@pytest.fixture
def clean_program(compiled, monkeypatch):
    """It runs for long enough to be called clean, were nothing missed."""
    monkeypatch.setenv("CORPUS_SECONDS", "0.8")
    return compiled("clean_padded.c", "-O2")


@pytest.fixture
def sharing_program(compiled, monkeypatch):
    monkeypatch.setenv("CORPUS_SECONDS", "0.5")
    return compiled("false_heap_blocks.c", "-O2")


@pytest.fixture
def built_for(compiled, tmp_path):
    """Builds a C file as that source needs it."""

    def build(source, path, *flags):
        if source != "compiled":
            return compiled(path, "-O2", *flags)
        cc("gcc", "-O2", "-pthread", f"-I{CORPUS}", path, *flags, "-o", tmp_path / path.stem)
        return tmp_path / path.stem

    return build

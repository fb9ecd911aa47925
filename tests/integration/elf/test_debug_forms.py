"""Every form of debug information gives the same names."""

import os
import random
import shutil
import sys

import pytest
from binary_reading import addresses_in, read_names, spans_of, with_flipped_bytes
from support import PROGRAMS, marked_lines, need, run, slow_unless

from hwcount.data.access_paths import AccessPath, spelled
from hwcount.elf import open_image
from hwcount.process_map.modules import CodeAddress
from hwcount.symbols.code.names import CodeNames
from hwcount.symbols.dwarf.globals import GlobalVariables
from hwcount.symbols.dwarf.types import TypeReader

SOURCES = PROGRAMS / "debug_forms"
POST, LEDGER = "_ZN5books4postEPNS_6LedgerEl", "_ZN5books6ledgerE"
TRIALS = int(os.environ.get("HWCOUNT_DAMAGE_TRIALS", 50))
SPLIT, TYPE_UNITS = "-gsplit-dwarf", "-fdebug-types-section"


def built(folder, build_line):
    """Builds a copy of the sources, by relative paths, as a Makefile would."""
    compiler, *flags = build_line.split()
    shutil.copytree(SOURCES, folder / "src", dirs_exist_ok=True)
    run(need(compiler), "-g", "-O2", *flags, "-c", "src/main.cpp", "src/post.cpp", cwd=folder)
    run(compiler, *flags, "main.o", "post.o", "-o", "program", cwd=folder)
    return folder / "program"


def address_of(program, symbol):
    functions, data = addresses_in(program, lambda name: name == symbol)
    return (functions or data)[0]


def call_paths(image, start):
    """Returns the frames of each of a function's instructions."""
    names, addresses = CodeNames(()), range(*image.function_range(start))
    named = (names.name(CodeAddress(address, 0, None, image, 0)) for address in addresses)
    return {tuple((one.function, one.file, one.line) for one in code.frames) for code in named}


def marked(function, source, word):
    return function, str(source), *marked_lines(source, word)


def assert_fully_named(program, sources=None):
    sources = sources or program.parent / "src"
    header, image = sources / "ledger.h", open_image(program)
    post, ledger = address_of(program, POST), address_of(program, LEDGER)
    assert (
        marked("books::add(long volatile*, long)", header, "innermost"),
        marked("books::debit(books::Account*, long)", sources / "post.cpp", "middle"),
        marked("books::post(books::Ledger*, long)", sources / "post.cpp", "outermost"),
    ) in call_paths(image, post)

    types = TypeReader()
    name, layout, _ = GlobalVariables(types).describe(image, image.variables.at(ledger))
    steps = AccessPath(name, layout).steps(types.layouts, 48, 8)
    assert spelled(steps) == "books::ledger.accounts[2].debits"
    assert types.layouts[layout].declared[:3] == marked("Ledger", header, "declared")
    assert not image.damage.causes
    names, causes = read_names(program, [post], [address_of(program, "spare")])
    assert {"target", "spare"} <= names and not causes


def remove_dwo_files(folder):
    found = list(folder.glob("*.dwo"))
    assert found
    for path in found:
        path.unlink()


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize(
    "flags",
    [
        SPLIT,
        TYPE_UNITS,
        "-gdwarf64",
        *(
            slow_unless(False, flags)
            for flags in (
                "",
                "-gz",
                "-ffunction-sections",
                f"{SPLIT} -ffunction-sections",
                f"{SPLIT} -gz",
                f"{SPLIT} {TYPE_UNITS}",
                f"{SPLIT} {TYPE_UNITS} -gdwarf64",
            )
        ),
    ],
)
def test_compilers_forms(tmp_path, compiler, version, flags):
    assert_fully_named(built(tmp_path, f"{compiler} -gdwarf-{version} {flags}"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "build_line",
    [
        "g++ -gdwarf-3",
        "g++ -gz=zlib-gnu",
        "g++ -flto -fno-ipa-cp -fPIC -shared",
        "clang++ -gsplit-dwarf=single",
        f"clang++ {SPLIT} -fsplit-dwarf-inlining",
    ],
)
def test_rarer_forms(tmp_path, build_line):
    assert_fully_named(built(tmp_path, build_line))


@pytest.mark.parametrize(
    ("build_line", "packer"),
    [
        (f"g++ -gdwarf-4 {TYPE_UNITS}", "dwp"),
        (f"clang++ -gdwarf-5 {TYPE_UNITS}", "llvm-dwp"),
        slow_unless(False, "g++ -gdwarf-4", "llvm-dwp"),
        slow_unless(False, "clang++ -gdwarf-4", "dwp"),
        slow_unless(False, f"clang++ -gdwarf-4 {TYPE_UNITS}", "llvm-dwp"),
        slow_unless(False, "clang++ -gdwarf-5", "llvm-dwp"),
    ],
)
def test_packages(tmp_path, build_line, packer):
    program = built(tmp_path, f"{build_line} {SPLIT}")
    run(need(packer), "main.dwo", "post.dwo", "-o", "program.dwp", cwd=tmp_path)
    remove_dwo_files(tmp_path)
    assert_fully_named(program)


@pytest.mark.parametrize("separate", [False, True])
def test_zstd_sections(tmp_path, separate):
    program, debug = built(tmp_path, "g++"), tmp_path / "program.debug"
    if "zstd" not in run(need("objcopy"), "--help").stdout:
        pytest.skip("this objcopy cannot compress with zstd")
    run("objcopy", "--compress-debug-sections=zstd", program)
    if separate:
        run("objcopy", "--only-keep-debug", "--compress-debug-sections=zstd", program, debug)
        run("objcopy", "--strip-debug", f"--add-gnu-debuglink={debug}", program)
    assert open_image(program).debug.elf.get_section_by_name(".debug_info").compressed
    assert_fully_named(program)


@pytest.mark.parametrize("flags", [[], ["--dwarf-5"]])
def test_supplement_of_dwz(tmp_path, flags):
    program = built(tmp_path, "g++")
    twin, common = shutil.copy(program, tmp_path / "twin"), tmp_path / "common"
    run(need("dwz"), *flags, "-m", common, program, twin)
    assert_fully_named(program)
    common.unlink()
    _, causes = read_names(program, [], [address_of(program, LEDGER)])
    assert f"its supplementary DWARF file {common} is missing" in causes


def test_dwo_files_that_moved_with_the_binary(tmp_path):
    built(tmp_path / "build", f"g++ {SPLIT}")
    shutil.copytree(tmp_path / "build", tmp_path / "moved")
    remove_dwo_files(tmp_path / "build")
    assert_fully_named(tmp_path / "moved/program", tmp_path / "build/src")


def test_folder_that_is_not_utf_8(tmp_path):
    assert_fully_named(built(tmp_path / os.fsdecode(b"caf\xe9"), f"g++ {SPLIT}"))


def rebuild(dwo):
    run("g++", "-g", "-O0", SPLIT, "-c", "src/post.cpp", cwd=dwo.parent)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (os.unlink, "is missing"),
        (rebuild, "is damaged or from another build"),
        (lambda dwo: os.truncate(dwo, 100), "is damaged or from another build"),
    ],
)
def test_lost_dwo_file_keeps_the_lines_and_is_named(tmp_path, spoil, cause):
    program = built(tmp_path, f"g++ {SPLIT}")
    spoil(tmp_path / "post.dwo")
    image, post = open_image(program), address_of(program, POST)
    line = marked("books::post(books::Ledger*, long)", tmp_path / "src/ledger.h", "innermost")
    assert (line,) in call_paths(image, post)
    assert image.damage.causes == {f"its split DWARF file {tmp_path}/post.dwo {cause}"}
    # The other unit is not affected, and does not bring the note on.
    assert read_names(program, [], [address_of(program, "spare")]) == ({"spare"}, set())


@pytest.mark.parametrize(
    "options",
    [
        "split-debuginfo=packed",
        slow_unless(False, "split-debuginfo=unpacked"),
        slow_unless(False, "split-debuginfo=packed lto=fat"),
        slow_unless(False, "split-debuginfo=unpacked lto=thin"),
    ],
)
def test_rust_split_debuginfo(tmp_path, options):
    source, program = SOURCES / "ledger.rs", tmp_path / "ledger"
    run(need("rustc"), "-g", "-O", *(f"-C{one}" for one in options.split()), source, cwd=tmp_path)
    post = address_of(program, "post")
    calls = (marked("ledger::debit", source, "middle"), marked("post", source, "outermost"))
    assert calls in {path[-2:] for path in call_paths(open_image(program), post)}
    _, spare = addresses_in(program, lambda name: "SPARE" in name)
    names, causes = read_names(program, [post], spare)
    assert {"ledger::SPARE", "target"} <= names and not causes


@pytest.mark.parametrize(
    ("build_line", "victim"),
    [
        (f"clang++ -gdwarf-5 {SPLIT} {TYPE_UNITS}", "program.dwp"),
        slow_unless(False, f"g++ -gdwarf-4 {SPLIT} {TYPE_UNITS}", "post.dwo"),
        slow_unless(False, f"g++ -gdwarf-5 {SPLIT} -gz", "post.dwo"),
        slow_unless(False, f"clang++ -gdwarf-5 {SPLIT}", "program"),
        slow_unless(False, f"g++ -gdwarf-4 -gdwarf64 {TYPE_UNITS}", "program"),
    ],
)
def test_no_damage_to_these_forms_is_taken_for_a_bug(tmp_path, build_line, victim):
    program, path = built(tmp_path, build_line), tmp_path / victim
    if path.suffix == ".dwp":
        run(need("llvm-dwp"), "main.dwo", "post.dwo", "-o", path, cwd=tmp_path)
        remove_dwo_files(tmp_path)
    post, ledger = address_of(program, POST), address_of(program, LEDGER)
    whole, generator = path.read_bytes(), random.Random(1)
    spans = [(start, size) for start, size in spans_of(path) if size]
    outcomes = set()
    for _ in range(TRIALS):
        path.write_bytes(with_flipped_bytes(whole, spans, generator))
        names, causes = read_names(program, [post], [ledger])
        outcomes.add(("books::ledger" in names, bool(causes)))
    assert {(True, False), (False, True)} <= outcomes


def test_zstandard_is_not_loaded_before_it_is_needed():
    modules = "hwcount.profiling.api, hwcount.sources.perf_data.structure, hwcount.elf.sections"
    run(sys.executable, "-c", f"import sys, {modules}; assert 'zstandard' not in sys.modules")

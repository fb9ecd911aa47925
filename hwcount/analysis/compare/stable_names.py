"""Names without the parts that change from one build, or one run, to the next."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from hwcount.data.code import Frame

UNNAMED_FUNCTION = "?"

_MODULE_VERSIONS = re.compile(
    r"""(?x)
      \ \(deleted\)$
    | (?<=\.so)(\.\d+)+$                     # libfoo.so.1.2
    | \.(cpython|pypy|abi3)[^.]*(?=\.so)     # a Python extension's tag
    | -[0-9a-f]{16}$ | -[0-9a-f]{8}(?=\.so)  # the hashes of Cargo and of auditwheel
    | (?<=python3)\.\d+t?
    """
)
_COMPILERS_SUFFIXES = re.compile(
    r"""(?x)
      \ \[clone\ [^]]*\] | \[abi:\w+\]
    | \.(_omp_fn|constprop|isra|part|cold|lto_priv|llvm|omp_outlined\w*|__uniq)\b.*
    | ::h[0-9a-f]{16}$                       # Rust's hash
    | \.\d+$                                 # of a static variable in a function
    """
)
_INNERMOST_BRACKETS = re.compile(r"<[^<>()]*>|\([^()]*\)")
_LAMBDA = re.compile(
    r"(::)?(\{lambda[^}]*\}|\{closure[^}]*\}|\{\{closure\}\}|'lambda\d*'|\$_\d+).*"
)
_GO_CLOSURE = re.compile(r"(\.(func|gowrap)\d+)+$")
_GO_TYPE_ARGUMENTS = re.compile(r"\[go\.shape\..*\]|\[\.\.\.\]")
_QUALIFIERS = re.compile(r" (const|volatile)\b| &&?(?=$|::)")
_LAMBDA_ARGUMENT = re.compile(r"(\w[\w:]*)\([^()]*\)(?: const)?::[<{']lambda")
_SUBSCRIPT = re.compile(r"\[-?\d[-\d, ]*\]|\(-?\d[-\d, ]*( in storage order)?\)")


def stable_module(path: str) -> str:
    return _MODULE_VERSIONS.sub("", PurePath(path).name)


def stable_variable(name: str) -> str:
    """Returns it with empty subscripts, such as "stats[].hits"."""
    name = _COMPILERS_SUFFIXES.sub("", name).replace("(anonymous namespace)::", "")
    name = name.removeprefix("this->")
    return _SUBSCRIPT.sub(lambda found: found[0][0] + found[0][-1], name)


def stable_function(name: str) -> str:
    """Returns its qualified name. A closure or a parallel region goes by the function it is in."""
    if "+0x" in name or name.startswith("0x"):
        return UNNAMED_FUNCTION
    name = _COMPILERS_SUFFIXES.sub("", name).replace("(anonymous namespace)::", "")
    name = _GO_TYPE_ARGUMENTS.sub("", _GO_CLOSURE.sub("", name))
    name = re.sub(r"\(\*(\w+)\)\.", r"\1.", name)  # a method of Go
    name = re.sub(r"^<(\S+)( as .*)?>(?=::)", r"\1", name)  # a method of Rust
    name = re.sub(r"::\{impl#\d+\}", "", name)
    removed = 1
    while removed:
        name, removed = _INNERMOST_BRACKETS.subn("", name)
    name = _LAMBDA.sub("", _QUALIFIERS.sub("", name).replace("operator ", "operator_"))
    return name.rpartition(" ")[2] or UNNAMED_FUNCTION  # a template's name has its result's type


def function_of_frames(frames: Sequence[Frame]) -> str:
    """Returns the stable name of the first frame. The others are its callers."""
    own = frames[0]
    if own.function == "operator()":  # gcc names a lambda only in the templates that it is given to
        found = (_LAMBDA_ARGUMENT.search(frame.function) for frame in frames[1:])
        name = next((one[1] for one in found if one), UNNAMED_FUNCTION)
    else:
        name = stable_function(own.function)
    # Clang does not say which function a parallel region is in.
    return PurePath(own.file).name if name == UNNAMED_FUNCTION and own.file else name

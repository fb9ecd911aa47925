"""`%%hwcount` and `%%hwcount_sharing`, which `%load_ext hwcount` adds to IPython."""

import argparse
import ast
import keyword
import shlex
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NoReturn

from IPython.core.error import UsageError as MagicError
from IPython.core.magic import output_can_be_silenced

import hwcount
from hwcount.cli import options, reporting, sharing, stat

Shell = Any  # IPython's methods have no types
_COUNTING_FLAGS = (
    "--events",
    "--per-thread",
    "--kernel",
    "--missing",
    "--table",
    "--source",
    "--cache",
)
_SHARING_FLAGS = (
    "--source",
    "--frequency",
    "--min-latency",
    "--min-share",
    "--line-size",
    "--no-source-text",
    "--slot",
    "--few-threads",
    "--dominant-share",
    "--baseline",
)


def _variable_name(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise argparse.ArgumentTypeError(f"{name!r} is not a variable; for a file, use VAR.save()")
    return name


class _MagicParser(argparse.ArgumentParser):
    """Takes its flags from a verb of the command line, so that they mean the same."""

    def __init__(
        self, name: str, purpose: str, declare: Callable[[Any], None], *flags: str
    ) -> None:
        super().__init__(f"%%{name}", description=purpose, add_help=False, allow_abbrev=False)
        verb = argparse.ArgumentParser()
        declare(verb)
        for flag in flags:
            self._add_action(verb._option_string_actions[flag])
        self.add_argument(
            "-o",
            "--output",
            type=_variable_name,
            metavar="VAR",
            help="keep the result in this variable",
        )

    def error(self, message: str) -> NoReturn:
        raise MagicError(f"{message}\n{self.format_usage()}Try `{self.prog}?`.")

    def parse_line(self, line: str) -> argparse.Namespace:
        try:
            words = shlex.split(line, comments=True)
        except ValueError as error:
            self.error(str(error))
        return self.parse_intermixed_args(words)


@contextmanager
def _without_traceback() -> Iterator[None]:
    try:
        yield
    except hwcount.Error as error:
        raise MagicError(str(error)) from None


def _compile_cell(shell: Shell, cell: str) -> Callable[[], Any]:
    """Returns a function that runs the cell and gives the value of its last expression."""
    __tracebackhide__ = True
    source = shell.transform_cell(cell)
    name = shell.compile.cache(source, shell.execution_count, raw_code=cell)
    tree = shell.transform_ast(shell.compile.ast_parse(source, name))
    if tree.body and isinstance(tree.body[-1], ast.Expr):
        last = tree.body.pop().value
    else:
        last = ast.Constant(None, lineno=1, col_offset=0)
    statements = shell.compile(tree, name, "exec")
    value = shell.compile(ast.Expression(last), name, "eval")

    def run() -> Any:
        __tracebackhide__ = True
        exec(statements, shell.user_global_ns, shell.user_ns)
        return eval(value, shell.user_global_ns, shell.user_ns)

    return run


def _measure(
    shell: Shell,
    cell: str,
    block: AbstractContextManager[Any],
    variable: str | None,
    show: Callable[[], None],
) -> Any:
    """Runs the cell in the block. The result is kept and shown even if the cell fails."""
    __tracebackhide__ = True
    run = _compile_cell(shell, cell)  # first, so that compiling is not measured
    with _without_traceback():
        block.__enter__()
    try:
        return run()
    finally:
        with _without_traceback():
            block.__exit__(None, None, None)
        if variable:
            shell.user_ns[variable] = block
        show()


def _count(shell: Shell, arguments: argparse.Namespace, cell: str) -> Any:
    __tracebackhide__ = True
    with _without_traceback():
        options.load_tables(arguments)
        names = (*arguments.names, arguments.events)
        counts = hwcount.count(
            *names,
            missing=arguments.missing,
            kernel=arguments.kernel,
            source=arguments.source,
            cache=arguments.cache,
        )

    def show() -> None:
        text = counts.to_text(arguments.per_thread)
        page = counts.to_html(arguments.per_thread)
        shell.display_pub.publish({"text/plain": text, "text/html": page})

    return _measure(shell, cell, counts, arguments.output, show)


def _find_sharing(shell: Shell, arguments: argparse.Namespace, cell: str) -> Any:
    from hwcount.profiling.block import BlockProfile

    __tracebackhide__ = True
    with _without_traceback():
        profile = hwcount.sharing(
            source=arguments.source,
            frequency=arguments.frequency,
            min_latency=arguments.min_latency,
            **reporting.options(arguments),
        )
    assert isinstance(profile, BlockProfile)
    profile.namespace = shell.user_ns

    def show() -> None:
        shell.display_pub.publish(*shell.display_formatter.format(profile))

    return _measure(shell, cell, profile, arguments.output, show)


def _register(
    shell: Shell, parser: _MagicParser, act: Callable[[Shell, argparse.Namespace, str], Any]
) -> None:
    @output_can_be_silenced  # by a semicolon at its end
    def magic(line: str, cell: str) -> Any:
        __tracebackhide__ = True
        return act(shell, parser.parse_line(line), cell)

    magic.__doc__ = parser.format_help()
    shell.register_magic_function(magic, "cell", parser.prog.lstrip("%"))


def register(shell: Shell) -> None:
    purpose = "Count events in every thread while the cell runs."
    counting = _MagicParser("hwcount", purpose, stat.declare, *_COUNTING_FLAGS)
    counting.add_argument(
        "names", nargs="*", type=options.event_names, metavar="EVENT", help="the same as -e"
    )
    _register(shell, counting, _count)

    purpose = "Find the cache lines that threads fight over while the cell runs."
    finding = _MagicParser("hwcount_sharing", purpose, sharing.declare, *_SHARING_FLAGS)
    _register(shell, finding, _find_sharing)

"""`%%ortview`: `watch` for a notebook's cell.

IPython runs the cell itself, so `await`, its last value, its tracebacks and other cell magics work
as in any other cell.
"""

import argparse
import ast
import re
import shlex
from contextlib import ExitStack
from typing import Any

from ortview.core.errors import OrtviewError

_FIRST_LINE = re.compile(r"%%ortview(\s.*)?$")


def _parser() -> argparse.ArgumentParser:
    from IPython.core.magic_arguments import MagicArgumentParser

    parser = MagicArgumentParser("%%ortview", argument_default=argparse.SUPPRESS)  # type: ignore[no-untyped-call]
    parser.add_argument("name", nargs="?", help="Keep the Application in this variable.")
    parser.add_argument("-o", "--output", help="A folder to keep the recording in.")
    for flag in ("--keep-inputs", "--force"):
        parser.add_argument(flag, action="store_true")
    for flag in ("--max-inputs", "--max-events"):
        parser.add_argument(flag, type=int)
    return parser


def _watch_this_cell(shell: Any, line: str) -> None:
    from IPython.display import display

    from ortview.api.watching import watch

    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.escape = True, ""  # a Windows path keeps its backslashes
    options = vars(_parser().parse_args(list(words)))
    name, watching = options.pop("name", None), ExitStack()
    application = watching.enter_context(watch(**options))
    if name:
        shell.user_ns[name] = application

    show_traceback = shell.showtraceback

    def stop_and_show_traceback(*args: Any, **kwargs: Any) -> None:
        watching.close()  # formatting a traceback takes long, and is not the cell's time
        show_traceback(*args, **kwargs)

    def finish(_: Any) -> None:
        shell.events.unregister("post_run_cell", finish)
        shell.showtraceback = show_traceback
        watching.close()
        display(application)  # type: ignore[no-untyped-call]

    shell.events.register("post_run_cell", finish)
    shell.showtraceback = stop_and_show_traceback


def register(shell: Any) -> None:
    def ortview(line: str, cell: str) -> None:
        """Profile every ONNX Runtime session of this cell. `%%ortview app` keeps it as `app`.

        It takes the options of `ortview.watch`: --output, --keep-inputs, --max-inputs,
        --max-events and --force.
        """
        shell.run_cell(f"%%ortview {line}\n{cell}")

    shell.register_magic_function(ortview, "cell")
    if not any(isinstance(one, _Magic) for one in shell.ast_transformers):
        shell.ast_transformers.append(magic := _Magic(shell))
        shell.input_transformers_cleanup.append(magic)


class _Magic(ast.NodeTransformer):
    """IPython calls this with a cell's lines, and with its syntax tree just before it runs."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._line: str | None = None  # the magic's arguments, if the next cell has it

    def __call__(self, lines: list[str]) -> list[str]:
        """Turn the magic's line into a comment, so that the other lines keep their numbers."""
        match = _FIRST_LINE.match(lines[0].rstrip()) if lines else None
        self._line = match and (match[1] or "")
        if match is None:
            return lines
        has_another_magic = "".join(lines[1:]).lstrip().startswith("%%")
        return (
            "".join(lines[1:]).lstrip().splitlines(True)
            if has_another_magic
            else [f"#{lines[0]}", *lines[1:]]
        )

    def visit(self, node: ast.AST) -> ast.AST:
        from IPython.core.error import InputRejected, UsageError

        line, self._line = self._line, None
        try:
            if line is not None:
                _watch_this_cell(self._shell, line)
        except (OrtviewError, UsageError, ValueError) as error:
            raise InputRejected(str(error)) from None
        return node

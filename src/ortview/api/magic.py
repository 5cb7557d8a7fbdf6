"""`%%ortview`: `watch` for a notebook's cell.

IPython runs the cell itself, so `await`, its last value and its tracebacks work as in any other.
"""

import argparse
import re
import shlex
from contextlib import ExitStack
from typing import Any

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


def watch_this_cell(shell: Any, line: str) -> None:
    from IPython.display import display

    from ortview.api.watching import watch

    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.escape = True, ""  # a Windows path keeps its backslashes
    options = vars(_parser().parse_args(list(words)))
    name, watching = options.pop("name", None), ExitStack()
    application = watching.enter_context(watch(**options))
    if name:
        shell.user_ns[name] = application

    def finish(_: Any) -> None:
        shell.events.unregister("post_run_cell", finish)
        watching.close()
        display(application)  # type: ignore[no-untyped-call]

    shell.events.register("post_run_cell", finish)


def _as_ordinary_cell(lines: list[str]) -> list[str]:
    """The magic's line becomes one line of Python, so the other lines keep their numbers."""
    match = _FIRST_LINE.match(lines[0].rstrip()) if lines else None
    if match is None:
        return lines
    module = f"__import__('importlib').import_module({__name__!r})"
    return [f"{module}.watch_this_cell(get_ipython(), {match[1] or ''!r})\n", *lines[1:]]


def register(shell: Any) -> None:
    def ortview(line: str, cell: str) -> None:
        """Profile every ONNX Runtime session of this cell. `%%ortview app` keeps it as `app`.

        It takes the options of `ortview.watch`: --output, --keep-inputs, --max-inputs,
        --max-events and --force.
        """
        shell.run_cell(f"%%ortview {line}\n{cell}")

    shell.register_magic_function(ortview, "cell")
    if _as_ordinary_cell not in shell.input_transformers_cleanup:
        shell.input_transformers_cleanup.append(_as_ordinary_cell)

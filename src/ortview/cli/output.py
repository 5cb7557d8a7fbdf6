"""Results go to standard output, and warnings to standard error."""

import io
import json
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.core.progress import write_error

if TYPE_CHECKING:
    from ortview.analysis.scope import Scope
    from ortview.views.blocks import Block


def say(text: str) -> None:
    write_error(f"ortview: {strings.visible(text)}\n")


def say_warnings(*scopes: "Scope") -> None:
    from ortview.analysis.join import warnings

    for scope in {id(scope.trace): scope for scope in scopes}.values():
        for notice in warnings(scope):
            say(f"warning: {scope.trace.name}: {notice.message}")


def _write(text: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A redirect on Windows gets a legacy code page, which has no µ or block characters.
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="replace")
    try:
        print(text, flush=True)
    except OSError as error:
        # Python would try the write again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise OrtviewError(f"Cannot write the result: {error.strerror}.") from error


def emit(
    form: str, blocks: Callable[[], "list[Block]"], document: Callable[[], dict[str, Any]]
) -> None:
    if form == "json":
        _write(json.dumps(document(), indent=1))
    elif form == "markdown":
        from ortview.render.markdown import markdown

        _write(markdown(blocks()))
    else:
        from ortview.render.console import for_stdout

        _write(for_stdout(blocks()))


def emit_summary(scope: "Scope", form: str, top: int | None) -> None:
    from ortview.views import summary

    def document() -> dict[str, Any]:
        from ortview.render import documents

        return documents.summary(scope, top)

    if form != "text" or not sys.stdout.isatty():
        say_warnings(scope)
    emit(form, lambda: summary.view(scope, summary.TOP if top is None else top), document)

"""Results go to standard output, and warnings to standard error."""

import json
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ortview.core import strings
from ortview.core.streams import is_terminal, write_error, write_text

if TYPE_CHECKING:
    from ortview.analysis.scope import Scope
    from ortview.views.blocks import Block


def say(text: str) -> None:
    write_error(f"ortview: {strings.visible(text)}\n")


def say_warnings(*scopes: "Scope") -> None:
    from ortview.analysis.model_fit import warnings

    for scope in {id(scope.trace): scope for scope in scopes}.values():
        for notice in warnings(scope):
            say(f"warning: {scope.trace.name}: {notice.message}")


def _write(text: str) -> None:
    write_text(text + "\n", sys.stdout)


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

    if form != "text" or not is_terminal(sys.stdout):
        say_warnings(scope)
    emit(form, lambda: summary.view(scope, summary.TOP if top is None else top), document)

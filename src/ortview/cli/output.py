"""Results go to standard output, and warnings to standard error."""

import json
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ortview.core import strings
from ortview.core.processes import shell_command
from ortview.core.streams import is_terminal, write_error, write_text

if TYPE_CHECKING:
    from ortview.analysis.scope import Scope
    from ortview.applications.application import App
    from ortview.views.blocks import Block


def say(text: str) -> None:
    write_error(f"ortview: {strings.visible(text)}\n")


def suggest(purpose: str, *arguments: str) -> None:
    """The natural next command, for a person and not for a log."""
    if is_terminal(sys.stderr):
        say(f"{purpose}: {shell_command(['ortview', *arguments])}")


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
        from ortview.render.console import for_stream

        _write(for_stream(blocks(), sys.stdout))


def emit_summary(scope: "Scope", form: str, top: int | None) -> None:
    from ortview.views import summary

    def document() -> dict[str, Any]:
        from ortview.render import documents

        return documents.summary(scope, top)

    if form != "text" or not is_terminal(sys.stdout):
        say_warnings(scope)
    emit(form, lambda: summary.view(scope, summary.TOP if top is None else top), document)


def say_application_warnings(*apps: "App") -> None:
    for app in apps:
        for notice in app.warnings:
            say(f"warning: {notice.message}")


def emit_application(app: "App", form: str, top: int | None) -> None:
    from ortview.render import application_documents
    from ortview.views import application

    if form != "text" or not is_terminal(sys.stdout):
        say_application_warnings(app)
    rows = application.TOP if top is None else top
    emit(
        form,
        lambda: application.summary(app, rows),
        lambda: application_documents.summary(app, top),
    )

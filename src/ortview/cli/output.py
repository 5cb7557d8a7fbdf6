"""Results go to standard output, and warnings to standard error."""

import json
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ortview.core import strings
from ortview.core.processes import shell_command
from ortview.core.streams import is_terminal, write_error, write_text

if TYPE_CHECKING:
    from ortview.subjects.base import Subject
    from ortview.views.blocks import Block


def say(text: str) -> None:
    write_error(f"ortview: {strings.visible(text)}\n")


def suggest(purpose: str, *arguments: str) -> None:
    """The natural next command. It goes to standard error, so a pipe does not get it."""
    say(f"{purpose}, run: {shell_command(['ortview', *arguments])}")


def say_warnings(subject: "Subject") -> None:
    for message in subject.warnings:
        say(f"warning: {message}")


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


def emit_subject(
    subject: "Subject", form: str = "text", top: int | None = None, groupings: Sequence[str] = ()
) -> None:
    if form != "text" or not is_terminal(sys.stdout):  # otherwise the text itself shows them
        say_warnings(subject)
    emit(form, lambda: subject.summary(top, groupings), lambda: subject.document(top))

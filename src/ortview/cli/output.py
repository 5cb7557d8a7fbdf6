"""Turn a command's arguments into a subject, and print it. Warnings go to standard error."""

import json
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ortview.cli import options
from ortview.core import strings
from ortview.core.files import is_model
from ortview.core.processes import shell_command
from ortview.core.streams import is_terminal, progress_line, write_error, write_text
from ortview.views.opening import open_one, open_one_or_two

if TYPE_CHECKING:
    from ortview.render.blocks import Block
    from ortview.views.subject import Subject


def subject_of(
    paths: Sequence[str], opener: Callable[..., "Subject"] = open_one, **given: Any
) -> "Subject":
    """Open the paths with one of the functions of `views.opening`, and show progress meanwhile."""
    is_pair = len(paths) == 2 and opener is open_one_or_two
    if not any(map(is_model, paths)) or (len(paths) > 1 and not is_pair):
        with progress_line() as line:
            return opener(paths, line.reading, **given)

    import ortview

    why = "is for profiles, not for models"
    options.refuse_given(["model", "ceilings", "layers", "as_app", "a_runs", "b_runs"], why)
    if is_pair:
        options.refuse_given(["runs"], why)
        return ortview.compare(paths[0], paths[1])._subject
    return ortview.record(paths[0]).select(given.get("runs"))._subject


def input_files(paths: Sequence[str], given: dict[str, Any]) -> list[str | None]:
    """List every file that the arguments name, so that no output replaces one."""
    return [*paths, given["model"], *given["layers"]]


def say(text: str) -> None:
    write_error(f"ortview: {strings.visible(text)}\n")


def suggest(purpose: str, *arguments: str) -> None:
    """Suggest the natural next command, on standard error, so that a pipe does not get it."""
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

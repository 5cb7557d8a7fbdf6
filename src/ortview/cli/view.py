"""`ortview PROFILE`: the terminal UI, or the summary where there is no terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.sources import request_of, subject_of
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.streams import is_terminal
from ortview.reader.folder import Entry
from ortview.reader.source import Source
from ortview.subjects.open import profiles_to_pick_from, runs_a_model
from ortview.subjects.request import Pairing, Request


def _keyboard_after_pipe() -> Source | None:
    """The profile on standard input, which then becomes the terminal. None if there is none."""
    try:
        terminal = os.open("/dev/tty", os.O_RDWR)
    except OSError:
        return None
    piped = os.fdopen(os.dup(0), "rb")
    os.dup2(terminal, 0)
    return piped


@contextmanager
def _drawing_on_stdout() -> Iterator[None]:
    """Textual draws on standard error, which may have been sent to a log."""
    log = os.dup(2)
    os.dup2(1, 2)
    try:
        yield
    finally:
        os.dup2(log, 2)


def _find_terminal() -> tuple[bool, Source | None]:
    """Whether there is one, and what was piped to standard input."""
    if not is_terminal(sys.stdout) or os.environ.get("TERM") == "dumb":
        return False, None
    if is_terminal(sys.stdin):
        return True, None
    piped = _keyboard_after_pipe()
    return piped is not None, piped


def _run_viewer(request: Request, found: list[Entry] | None = None) -> None:
    # A key can take three of Textual's frames to show. They are drawn only on a change.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    from ortview.tui.app import run

    with _drawing_on_stdout():
        run(request, found)


@click.command(
    cls=Command,
    epilog="""
    ortview profile.json --model model.onnx
    ortview fp32.json int8.json
    ortview model.onnx                  record it first
    ortview profile.json --a-runs 0 --b-runs steady
    ortview profiles/""",
)
@click.argument("paths", nargs=-1, type=PATH, metavar="[PROFILE [PROFILE_B] | FOLDER]")
@options.runs
@options.a_runs
@options.b_runs
@options.extras
@options.as_app
def view(paths: tuple[str, ...], **given: Any) -> None:
    """Open a profile, an application or a pair (the default).

    Three or more files become consecutive runs. If the output is not a terminal, this prints the
    summary or the comparison.
    """
    request = request_of(paths or (".",), Pairing.IF_TWO, **given)
    entries = profiles_to_pick_from(request)
    has_terminal, piped = _find_terminal()
    if has_terminal and runs_a_model(request):  # first, with its progress in the plain terminal
        _run_viewer(Request([subject_of(request)]))
    elif has_terminal:
        sources = [piped if path == "-" and piped else path for path in request.sources]
        _run_viewer(request._replace(sources=sources), entries)
    elif entries:
        newest = units.listing([str(entry.path) for entry in entries])
        raise OrtviewError(
            f"Choosing a profile needs a terminal. Name one of the profiles: {newest}."
        )
    else:
        output.emit_subject(subject_of(request))

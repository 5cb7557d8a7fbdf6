"""`ortview PROFILE`: the terminal UI, or the summary where there is no terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from ortview.cli import options, output
from ortview.cli.compare import compare_applications, emit_comparison
from ortview.cli.options import PATH, Command
from ortview.cli.sources import (
    application_of,
    folder_among,
    names_an_application,
    pair_of,
    scope_of,
)
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.extras import Extras
from ortview.core.files import is_model
from ortview.core.streams import is_terminal
from ortview.reader.folder import Entry, profiles_in
from ortview.reader.source import Source
from ortview.tui.request import Request

if TYPE_CHECKING:
    from ortview.analysis.scope import Scope
    from ortview.comparison.pair import Pair


def _print(shown: "Scope | Pair") -> None:
    from ortview.analysis.scope import Scope

    if isinstance(shown, Scope):
        output.emit_summary(shown, "text", None)
    else:
        emit_comparison(shown)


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


def _view_application(paths: tuple[str, ...]) -> None:
    if _find_terminal()[0]:
        _run_viewer(Request(list(paths), is_application=True))
    else:
        output.emit_application(application_of(paths), "text", None)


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
def view(
    paths: tuple[str, ...],
    runs: str | None,
    a_runs: str | None,
    b_runs: str | None,
    as_app: bool,
    **given: Any,
) -> None:
    """Open a profile, an application or a pair (the default).

    Three or more files become consecutive runs. Where the output is no terminal, this prints the
    summary or the comparison.
    """
    paths = paths or (".",)
    if names_an_application(paths, as_app):
        _view_application(paths)
        return
    if len(paths) == 2 and all(names_an_application([path]) for path in paths):
        compare_applications(paths[0], paths[1])
        return
    folder = folder_among(paths)
    is_pair = len(paths) == 2 or bool(a_runs or b_runs)
    if is_pair and (folder or len(paths) > 2):
        raise OrtviewError("--a-runs and --b-runs need one or two profiles.")

    def opened() -> "Scope | Pair":
        if not is_pair:
            return scope_of(paths, runs, Extras(**given))
        b = paths[1] if len(paths) > 1 else None
        return pair_of(paths[0], b, a_runs or runs, b_runs or runs, extras=Extras(**given))

    found = profiles_in(folder) if folder else []
    has_terminal, piped = _find_terminal()
    if has_terminal:
        sources = [piped if path == "-" and piped else path for path in paths if not folder]
        selections = (a_runs or runs, b_runs or runs) if is_pair else (runs, None)
        request = Request(sources, is_pair, *selections, Extras(**given))
        if any(map(is_model, paths)):  # run first, with progress and errors in the plain terminal
            request = request._replace(ready=opened())
        _run_viewer(request, found)
    elif folder:
        newest = units.listing([str(entry.path) for entry in found])
        raise OrtviewError(f"Picking needs a terminal. Name one of the profiles: {newest}.")
    else:
        _print(opened())

"""`ortview PROFILE` and `ortview summary`: the terminal UI, and one screen of text."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.cli.output import subject_of
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.files import is_model, user_path
from ortview.core.streams import is_terminal
from ortview.reader.folder import Entry, profiles_in
from ortview.reader.source import Source
from ortview.views.opening import is_folder, is_recorded_folder, open_one_or_two


def _keyboard_after_pipe() -> Source | None:
    """Read the profile on standard input, if there is one, and then attach the terminal there."""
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
    """Say whether there is a terminal, and return what was piped to standard input."""
    if not is_terminal(sys.stdout) or os.environ.get("TERM") == "dumb":
        return False, None
    if is_terminal(sys.stdin):
        return True, None
    piped = _keyboard_after_pipe()
    return piped is not None, piped


def _run_viewer(sources: Sequence[Any], entries: list[Entry], **given: Any) -> None:
    # A key can take three of Textual's frames to show. They are drawn only on a change.
    os.environ.setdefault("TEXTUAL_FPS", "240")
    from ortview.ui.terminal.app import Viewer, run

    with _drawing_on_stdout():
        run(Viewer(sources, entries, **given))


def _profiles_to_pick_from(paths: Sequence[str], as_app: bool) -> list[Entry]:
    if len(paths) > 1 or as_app or not is_folder(paths[0]) or is_recorded_folder(paths[0]):
        return []
    options.refuse_given(["a_runs", "b_runs"], "needs one or two profiles")
    return profiles_in(user_path(paths[0]))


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
    paths = paths or (".",)
    entries = _profiles_to_pick_from(paths, given["as_app"])
    has_terminal, piped = _find_terminal()
    if has_terminal and any(map(is_model, paths)):  # its progress shows in the plain terminal
        _run_viewer([subject_of(paths, open_one_or_two, **given)], [])
    elif has_terminal:
        _run_viewer([piped if path == "-" and piped else path for path in paths], entries, **given)
    elif entries:
        newest = units.listing([str(entry.path) for entry in entries])
        raise OrtviewError(
            f"Choosing a profile needs a terminal. Name one of the profiles: {newest}."
        )
    else:
        output.emit_subject(subject_of(paths, open_one_or_two, **given))


@click.command(
    cls=Command,
    epilog="""
    ortview summary profile.json
    ortview summary profile.json --runs all --format json""",
)
@click.argument("profiles", nargs=-1, required=True, type=PATH, metavar="PROFILE... | FOLDER")
@options.runs
@options.top
@options.extras
@options.as_app
@options.output_format
def summary(profiles: tuple[str, ...], top: int | None, form: str, **given: Any) -> None:
    """Print latency, findings and the slowest ops.

    Several files become consecutive runs. Use - for standard input.
    """
    output.emit_subject(subject_of(profiles, **given), form, top)
    # The viewer would compare two files, and cannot read standard input a second time.
    if "-" not in profiles and (len(profiles) != 2 or given["as_app"]):
        output.suggest("to see the timeline", *profiles, *(["--app"] if given["as_app"] else []))

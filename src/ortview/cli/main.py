"""Dispatch, error messages and exit status."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType

import click

from ortview.cli import compare, export, record, run, tune, view
from ortview.cli.options import Command
from ortview.core import strings
from ortview.core.errors import OrtviewError, on_command_line
from ortview.core.processes import set_for_ortview
from ortview.core.streams import write_error
from ortview.core.version import __version__

_UNUSABLE = 2
_SIGNALLED = 128  # plus the signal's number, as shells report it


class _Group(Command, click.Group):
    """Whatever is not a command is for `view`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        first = args[0] if args else ""
        if ctx.resilient_parsing and not args:
            return super().parse_args(ctx, args)
        if first in self.commands or first in ("--help", "-h", "--version"):
            return super().parse_args(ctx, args)
        if first.isalpha() and not os.path.exists(first):  # noqa: PTH110  (never raises)
            from difflib import get_close_matches

            for meant in get_close_matches(first, self.commands, n=1):
                raise click.UsageError(
                    f"There is no command or file {first!r}. Did you mean {meant!r}?"
                )
        return super().parse_args(ctx, ["view", *args])

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def shell_complete(
        self, ctx: click.Context, incomplete: str
    ) -> list["click.shell_completion.CompletionItem"]:
        from click.shell_completion import CompletionItem

        return super().shell_complete(ctx, incomplete) or [CompletionItem(incomplete, type="file")]


@click.group(
    cls=_Group,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    subcommand_metavar="PROFILE [PROFILE_B] | FOLDER | COMMAND ...",
    epilog="""
    ortview profile.json [other.json]            open a profile, or compare two
    ortview model.onnx                           profile a model
    ortview run -o profiles -- python app.py     record a program, live
    ortview tune --save tuned -- python app.py   make it faster""",
)
@click.version_option(__version__, prog_name="ortview", message="%(prog)s %(version)s")
def cli() -> None:
    """View ONNX Runtime profiles: where the time went, and on which provider.

    Each command has --help, and there is --version.

    Exit status: 0 done, 1 a check failed, 2 bad arguments or unusable input, 3 undecided.
    """


for command in (
    view.view,
    view.summary,
    compare.compare,
    compare.check,
    export.report,
    export.export,
    run.run,
    record.record,
    tune.tune,
    record.doctor,
):
    cli.add_command(command)


def _sentence(error: BaseException) -> str:
    if isinstance(error, OrtviewError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this profile."
    if isinstance(error, OSError):
        where = f" ({strings.head(str(error.filename), 300)})" if error.filename else ""
        return f"{error.strerror or error}{where}."
    if os.environ.get("ORTVIEW_TRACEBACK"):
        raise error
    return (
        f"This is a fault in ortview: {type(error).__name__}: {strings.head(str(error), 300)}. "
        "Set ORTVIEW_TRACEBACK=1 to see where."
    )


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        with on_command_line():
            return int(
                cli.main(arguments, "ortview", standalone_mode=False, windows_expand_args=False)
                or 0
            )
    except click.ClickException as error:
        shown = io.StringIO()
        error.show(shown)
        write_error(strings.visible_lines(shown.getvalue()))
    except (click.Abort, KeyboardInterrupt):
        return _SIGNALLED + signal.SIGINT
    except SystemExit:
        raise
    # Python's own status, 1, would read as a failed gate. A panic of polars is not an Exception.
    except BaseException as error:
        write_error(f"ortview: {strings.visible_lines(_sentence(error))}\n")
    return _UNUSABLE


def _unwind(number: int, _: FrameType | None) -> None:
    """Leave as Ctrl-C does, through every `finally`, so that no scratch file stays."""
    signal.signal(number, signal.SIG_IGN)
    raise SystemExit(_SIGNALLED + number)


def entry() -> None:
    # numpy's matrix library would start a thread a core, and is never used.
    set_for_ortview("OPENBLAS_NUM_THREADS", "1")
    # Start-up is mostly imports, whose objects the collector would search again and again.
    gc.set_threshold(1_000_000)
    signal.signal(signal.SIGTERM, _unwind)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
        signal.signal(signal.SIGHUP, _unwind)
    if sys.platform == "win32" and isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(encoding="utf-8")  # a redirect would get a legacy code page
    status = main()
    gc.freeze()
    sys.exit(status)

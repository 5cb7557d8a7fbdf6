"""The options that commands share, so that each has one name and one meaning."""

import inspect
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import click

from ortview.core import units
from ortview.core.errors import OrtviewError


class Command(click.Command):
    """A command whose help starts with its epilog, which is its examples."""

    def __init__(self, *args: Any, as_in_record: Sequence[str] = (), **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.as_in_record = as_in_record

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write_heading("Examples")
        for line in inspect.cleandoc(self.epilog or "").splitlines():
            formatter.write(f"  {line}\n")
        formatter.write_paragraph()
        self.format_usage(ctx, formatter)
        formatter.write_text(" ".join(inspect.cleandoc(self.help or "").split()))
        self.format_options(ctx, formatter)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write a line for each option. Those that `record` explains are only named."""
        rows, named = [], []
        for option in (one for one in self.params if isinstance(one, click.Option)):
            spelt = f"{', '.join(option.opts)} {option.metavar or ''}".rstrip()
            if option.name in self.as_in_record:
                named.append(option.opts[-1])
            else:
                rows.append((spelt, option.help or ""))
        formatter.write_paragraph()
        formatter.write_dl(rows)
        if named:
            text = f"As in `ortview record`: {', '.join(named)}."
            formatter.write(textwrap.fill(text, formatter.width, break_on_hyphens=False) + "\n")


def _parsed_with(
    parse: Callable[[str], Any],
) -> Callable[[click.Context, click.Parameter, Any], Any]:
    def callback(ctx: click.Context, _: click.Parameter, text: str | None) -> Any:
        try:
            return None if text is None or ctx.resilient_parsing else parse(text)
        except OrtviewError as error:
            raise click.BadParameter(str(error)) from error

    return callback


def key_values(ctx: click.Context, _: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    if bad := [text for text in texts if "=" not in text[1:] and not ctx.resilient_parsing]:
        raise click.BadParameter(f"{bad[0]!r} is not of the form NAME=VALUE.")
    return dict(text.partition("=")[::2] for text in texts)


def refuse_given(names: list[str], why: str) -> None:
    """Raise an error if one of these parameters is on the command line, and so would be ignored."""
    ctx = click.get_current_context()
    for parameter in ctx.command.params:
        source = ctx.get_parameter_source(parameter.name or "")
        if parameter.name in names and source is click.core.ParameterSource.COMMANDLINE:
            raise OrtviewError(f"{parameter.opts[-1]} {why}.")


PATH = click.Path(allow_dash=True, readable=False)
duration = _parsed_with(units.parse_duration_us)
share = _parsed_with(units.parse_share)

runs = click.option(
    "--runs",
    metavar="SELECTION",
    help="all, a phase, 7, -1, 2:10 or 0,3. Default: steady runs.",
)
a_runs = click.option(
    "--a-runs", metavar="SELECTION", help="A's runs: all, a phase, 7, -1, 2:10 or 0,3."
)
b_runs = click.option("--b-runs", metavar="SELECTION", help="B's runs.")


def _figures(text: str) -> list[float]:
    try:
        return [float(one) for one in text.split(",")]
    except ValueError as error:
        raise OrtviewError(f"{text!r} is not of the form 400,25.") from error


_EXTRAS = (
    click.option(
        "--model",
        type=PATH,
        metavar="MODEL.onnx",
        help="The model file, which adds opsets, weights and edges.",
    ),
    click.option(
        "--ceilings",
        metavar="GFLOPS,GBPS",
        callback=_parsed_with(_figures),
        help="The machine's peak compute and peak bandwidth.",
    ),
    click.option(
        "--layers",
        multiple=True,
        type=PATH,
        metavar="FILE...",
        help="Layer times from trtexec, QNN or TensorRT-RTX.",
    ),
)


def extras(command: Any) -> Any:
    """Add the options for what a user can give beside a profile."""
    for option in reversed(_EXTRAS):
        command = option(command)
    return command


top = click.option("--top", type=click.IntRange(min=0), metavar="N", help="Rows in each table.")
output_format = click.option(
    "--format",
    "form",
    type=click.Choice(["text", "markdown", "json"]),
    default="text",
    metavar="FORMAT",
    help="text (the default), markdown or json.",
)


def budget(default: str) -> Callable[[Any], Any]:
    return click.option(
        "--budget",
        metavar="TIME",
        callback=duration,
        help=f"About how long to time for. Default: {default}.",
    )


def max_error(help_text: str) -> Callable[[Any], Any]:
    return click.option("--max-error", metavar="PERCENT", callback=share, help=help_text)


error_metric = click.option(
    "--error-metric",
    default="max",
    metavar="METRIC",
    help="max (default), cosine, top1, or FILE.py:f for f(a_outputs, b_outputs, inputs).",
)
as_app = click.option(
    "--app", "as_app", is_flag=True, help="The files are the sessions of one program."
)
force = click.option("--force", is_flag=True, help="Replace a file of another kind.")


def target(metavar: str, help_text: str) -> Callable[[Any], Any]:
    return click.option(
        "-o", "--output", "target", required=True, type=PATH, metavar=metavar, help=help_text
    )

"""`ortview tune`: find a faster way to run a model."""

from typing import Any

import click

from ortview.cli import model_options, options, output
from ortview.cli.options import PATH, Command


@click.command(
    cls=Command,
    epilog="""
    ortview tune model.onnx
    ortview tune model.onnx --dim batch_size=8 --format json""",
)
@click.argument("model", type=PATH, metavar="MODEL.onnx")
@model_options.provider("Try only these beside the CPU.")
@click.option(
    "--threads",
    type=click.IntRange(1, 4096),
    multiple=True,
    metavar="N",
    help="A CPU thread count to try. Repeatable.",
)
@model_options.shared
@click.option(
    "--rounds",
    type=click.IntRange(min=2),
    default=3,
    show_default=True,
    metavar="N",
    help="How often each setting is timed.",
)
@click.option(
    "--timeout",
    metavar="TIME",
    default="300s",
    show_default=True,
    callback=options.duration,
    help="The limit for one process.",
)
@options.output_format
def tune(model: str, timeout: float, form: str, **how: Any) -> None:
    """Find the fastest provider and thread count on this machine."""
    from ortview.api import tuning

    found = tuning.tune(model, timeout_s=timeout / 1e6, **model_options.as_arguments(**how))
    output.emit(form, found._blocks, found.to_dict)

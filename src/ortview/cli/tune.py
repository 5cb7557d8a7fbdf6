"""`ortview tune`: find a faster way to run a model."""

from pathlib import Path
from typing import Any

import click

from ortview.cli import model_options, options, output
from ortview.cli.options import PATH, Command
from ortview.core.files import is_model


class _Tune(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Note how many words follow `--`, because click does not tell them from the others."""
        ctx.meta["command_length"] = len(args) - args.index("--") - 1 if "--" in args else 0
        return super().parse_args(ctx, args)


def _target_and_names(words: tuple[str, ...]) -> tuple[str | list[str], list[str]]:
    """Return the model, folder or command, and the further names of `--try int8 threads`."""
    from ortview.tuning.candidates.declared import KNOWN_NAMES

    end = len(words) - click.get_current_context().meta["command_length"]
    own, command = list(words[:end]), list(words[end:])
    if len(command) == 1 and is_model(command[0]):
        own.append(command.pop())
    if command:
        return command, own
    paths = [word for word in own if word not in KNOWN_NAMES] or own[-1:]
    if len(paths) != 1:
        raise click.UsageError("Name one model or folder, or give a program's command after --.")
    own.remove(paths[0])
    return paths[0], own


def _sweep(
    ctx: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> dict[str, list[int]]:
    return {
        name: model_options.whole_numbers(ctx, parameter, sizes)
        for name, sizes in options.key_values(ctx, parameter, texts).items()
    }


@click.command(
    cls=_Tune,
    as_in_record=model_options.SHARED_NAMES,
    epilog="""
    ortview tune --save tuned -- python app.py
    ortview tune --check "python evaluate.py" --save tuned -- python app.py
    ortview tune model.onnx --max-error 1% --save fast.onnx
    ortview tune model.onnx --sweep batch=1,2,4,8 --max-latency 50ms
    ortview tune model.onnx                 rank the providers and thread counts""",
)
@click.argument("words", nargs=-1, type=PATH, metavar="MODEL.onnx | FOLDER | -- PROGRAM...")
@click.option(
    "--try",
    "tried",
    multiple=True,
    metavar="NAME,...",
    help="lossless (the default), lossy or all; or names such as int8.",
)
@options.max_error("Also try lossy changes, up to this output error.")
@click.option(
    "--check", metavar="COMMAND", help="Also try lossy changes; exit status 0 accepts one."
)
@options.error_metric
@options.budget("5m")
@click.option(
    "--save", type=PATH, metavar="PATH", help="Write the best model, or a program's folder."
)
@model_options.pairs("--sweep", "sweep", "NAME=N,N...", "Time each size of a dimension.", _sweep)
@click.option(
    "--max-latency",
    metavar="TIME",
    callback=options.duration,
    help="The longest p95 that a sweep accepts.",
)
@model_options.provider("Try only these. --try starts from the first.")
@click.option(
    "--threads",
    type=click.IntRange(1, 4096),
    multiple=True,
    metavar="N",
    help="Try only these. --try starts from the first.",
)
@model_options.prompt_text
@model_options.shared
@click.option(
    "--rounds",
    type=click.IntRange(min=2),
    metavar="N",
    help="Time each candidate in this many processes.",
)
@click.option(
    "--timeout",
    metavar="TIME",
    default="300s",
    callback=options.duration,
    help="The time limit for one load or run. Default: 300s.",
)
@options.output_format
@options.force
def tune(
    words: tuple[str, ...],
    tried: tuple[str, ...],
    budget: float | None,
    max_latency: float | None,
    timeout: float,
    form: str,
    **how: Any,
) -> int:
    """Find a faster way to run a program or a model, and prove it."""
    from ortview.api import tuning

    model, names = _target_and_names(words)
    if budget is not None:
        how["budget_s"] = budget / 1e6
    found = tuning.tune(
        model,
        try_=[name for text in (*tried, *names) for name in text.split(",") if name],
        max_latency_us=max_latency,
        timeout_s=timeout / 1e6,
        **model_options.as_arguments(**how),
    )
    output.emit_subject(found._subject, form)
    document = found.to_dict()
    if isinstance(model, list) or Path(model).is_dir():
        return int(bool(document.get("failure")))
    if document.get("saved"):
        output.suggest("to see which nodes gained", "compare", model, how["save"])
    elif not (tried or how["sweep"] or how["save"]):
        output.suggest("to try changes to the model too", "tune", model, "--save", "fast.onnx")

    return 0

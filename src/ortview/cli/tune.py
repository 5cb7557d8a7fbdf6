"""`ortview tune`: find a faster way to run a model."""

import re
from pathlib import Path
from typing import Any

import click

from ortview.cli import model_options, options, output
from ortview.cli.options import PATH, Command


class _Tune(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--try int8 threads` is `--try int8,threads`. Whatever follows `--` is a command."""
        if "--" in args:
            args, ctx.meta["command"] = args[: args.index("--")], args[args.index("--") + 1 :]
        joined: list[str] = []
        for word in args:
            if joined[-2:-1] == ["--try"] and re.fullmatch(r"[a-z][a-z\d,-]*", word):
                joined[-1] += f",{word}"
            else:
                joined.append(word)
        return super().parse_args(ctx, joined)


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
    ortview tune model.onnx --try all --save fast.onnx
    ortview tune model.onnx --sweep batch=1,2,4,8 --max-latency 50ms
    ortview tune model.onnx                 rank the providers and thread counts""",
)
@click.argument("model", type=PATH, required=False, metavar="MODEL.onnx | FOLDER | -- PROGRAM...")
@click.option(
    "--try",
    "tried",
    multiple=True,
    metavar="NAME...",
    help="all; settings, equal or lossy; or names such as int8.",
)
@options.max_error("The largest output error to accept. Default: 1%.")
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
    default=3,
    metavar="N",
    help="Processes per setting in a ranking. Default: 3.",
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
    model: str | None,
    tried: tuple[str, ...],
    max_error: float | None,
    budget: float | None,
    max_latency: float | None,
    timeout: float,
    form: str,
    **how: Any,
) -> int:
    """Find a faster way to run a program or a model, and prove it."""
    from ortview.api import tuning

    command = click.get_current_context().meta.get("command", [])
    if not model and len(command) == 1 and command[0].endswith(".onnx"):
        model, command = command[0], []
    if bool(model) == bool(command):
        raise click.UsageError("Name one model or folder, or give a program's command after --.")

    if max_error is not None:
        how["max_error"] = max_error
    if budget is not None:
        how["budget_s"] = budget / 1e6
    found = tuning.tune(
        model or command,
        try_=[name for text in tried for name in text.split(",") if name],
        max_latency_us=max_latency,
        timeout_s=timeout / 1e6,
        **model_options.as_arguments(**how),
    )
    output.emit_subject(found._subject, form)
    if not model or Path(model).is_dir():
        return int(bool(found.to_dict().get("failure")))
    if not tried and not how["sweep"]:
        output.suggest("to try changes to the model too", "tune", model, "--try", "all")
    elif how["save"] and Path(how["save"]).exists():
        output.suggest("to see which nodes gained", "compare", model, how["save"])
    elif tried:
        output.suggest("add --save to keep the best model. To see where the time goes", model)

    return 0

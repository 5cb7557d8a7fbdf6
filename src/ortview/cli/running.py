"""The commands that run a model, and so need ONNX Runtime."""

from dataclasses import asdict

import click

from ortview.cli import options, output
from ortview.cli.options import PATH, Command
from ortview.core.errors import OrtviewError
from ortview.core.progress import progress_line

_provider_options = click.option(
    "--provider-option",
    "provider_options",
    multiple=True,
    metavar="[PROVIDER:]KEY=VALUE",
    callback=options.key_values,
    help="An option for a provider, by default the first. Repeatable.",
)


def _choices(chosen: tuple[str, ...], given: dict[str, str]) -> list[tuple[str, dict[str, str]]]:
    from ortview.ort.providers import full

    table: dict[str, dict[str, str]] = {full(name): {} for name in chosen}
    for text, value in given.items():
        name, _, key = text.rpartition(":")
        owner = full(name) if name else next(iter(table), "")
        if owner not in table:
            raise OrtviewError(f"The provider option {text!r} is for no --provider that was given.")
        table[owner][key] = value
    return list(table.items())


@click.command(
    cls=Command,
    epilog="""
    ortview record model.onnx -o profile.json
    ortview record model.onnx -o cuda.json --provider cuda --dim batch_size=8""",
)
@click.argument("model", type=PATH, metavar="MODEL.onnx")
@click.option(
    "-o",
    "--output",
    "target",
    required=True,
    type=PATH,
    metavar="X.json",
    help="The profile to write.",
)
@click.option(
    "--provider",
    "chosen",
    multiple=True,
    metavar="NAME",
    help="In order of preference. Repeatable. Default: cpu.",
)
@_provider_options
@click.option(
    "--repeat",
    type=click.IntRange(min=1),
    default=20,
    show_default=True,
    metavar="N",
    help="Timed runs.",
)
@click.option(
    "--warmup",
    type=click.IntRange(min=0),
    default=3,
    show_default=True,
    metavar="N",
    help="Runs before those.",
)
@click.option(
    "--threads",
    type=click.IntRange(0, 4096),
    metavar="N",
    help="Intra-op threads. Default: ONNX Runtime chooses.",
)
@options.dims
@options.inputs
@click.option(
    "--optimization",
    type=click.Choice(["none", "basic", "extended", "all"]),
    default="all",
    show_default=True,
    help="Graph optimisation.",
)
@click.option(
    "--config",
    multiple=True,
    metavar="KEY=VALUE",
    callback=options.key_values,
    help="A session config entry. Repeatable.",
)
@options.output_format
def record(
    model: str,
    target: str,
    chosen: tuple[str, ...],
    provider_options: dict[str, str],
    repeat: int,
    warmup: int,
    threads: int | None,
    dims: dict[str, int],
    inputs: str | None,
    optimization: str,
    config: dict[str, str],
    form: str,
) -> None:
    """Profile a model, with the reason for each node on the CPU."""
    from ortview.api import running

    profile = running.record(
        model,
        inputs,
        _choices(chosen, provider_options),
        repeat,
        warmup=warmup,
        dims=dims,
        threads=threads,
        optimization=optimization,
        config=config,
        output=target,
    )
    output.emit_summary(profile._scope, form, None)
    output.say(f"wrote {target}. Open it with: ortview {target} --model {model}")


@click.command(
    cls=Command,
    epilog="""
    ortview tune model.onnx
    ortview tune model.onnx --dim batch_size=8 --format json""",
)
@click.argument("model", type=PATH, metavar="MODEL.onnx")
@click.option(
    "--provider",
    "chosen",
    multiple=True,
    metavar="NAME",
    help="Try only these beside the CPU. Repeatable.",
)
@_provider_options
@click.option(
    "--threads",
    type=click.IntRange(1, 4096),
    multiple=True,
    metavar="N",
    help="A CPU thread count to try. Repeatable.",
)
@options.dims
@options.inputs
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
def tune(
    model: str,
    chosen: tuple[str, ...],
    provider_options: dict[str, str],
    threads: tuple[int, ...],
    dims: dict[str, int],
    inputs: str | None,
    rounds: int,
    timeout: float,
    form: str,
) -> None:
    """Find the fastest provider and thread count on this machine."""
    from ortview.api import tuning

    choices = _choices(chosen, provider_options)
    found = tuning.tune(
        model, inputs, choices, dims=dims, threads=threads, rounds=rounds, timeout_s=timeout / 1e6
    )
    output.emit(form, found._blocks, found.to_dict)


@click.command(
    cls=Command,
    epilog="""
    ortview doctor
    ortview doctor --provider cuda""",
)
@click.option(
    "--provider",
    "chosen",
    multiple=True,
    metavar="NAME",
    help="Also say how to get this one. Repeatable.",
)
@options.output_format
def doctor(chosen: tuple[str, ...], form: str) -> None:
    """Check which providers really load and run here."""
    from ortview.capture.doctor import examine
    from ortview.capture.settings import provider_table
    from ortview.render.documents import SCHEMA
    from ortview.views import machine

    with progress_line() as line:
        health = examine(list(provider_table(chosen)), line.say)
    output.emit(form, lambda: machine.health(health), lambda: {"schema": SCHEMA, **asdict(health)})

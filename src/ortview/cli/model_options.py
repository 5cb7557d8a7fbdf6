"""The options of the commands that run a model, and the Python arguments that they become."""

from collections.abc import Callable
from typing import Any

import click

from ortview.cli.options import PATH, key_values
from ortview.core.errors import OrtviewError
from ortview.core.ort import providers

Decorator = Callable[[Any], Any]


def _sizes(
    ctx: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> dict[str, int]:
    pairs = key_values(ctx, parameter, texts)
    return {name: click.INT(size, parameter, ctx) for name, size in pairs.items()}


def _numbers(
    ctx: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> dict[str, list[float] | float]:
    found: dict[str, list[float] | float] = {}
    for name, text in key_values(ctx, parameter, texts).items():
        numbers = [click.FLOAT(part, parameter, ctx) for part in text.split(",")]
        found[name] = numbers if len(numbers) > 1 else numbers[0]
    return found


def whole_numbers(ctx: click.Context, parameter: click.Parameter, text: str | None) -> list[int]:
    return [click.INT(part, parameter, ctx) for part in text.split(",")] if text else []


def pairs(flag: str, name: str, metavar: str, help_text: str, parse: Any = key_values) -> Decorator:
    return click.option(flag, name, multiple=True, metavar=metavar, callback=parse, help=help_text)


def provider(help_text: str) -> Decorator:
    return click.option("--provider", "chosen", multiple=True, metavar="NAME", help=help_text)


plugin = click.option(
    "--plugin",
    "plugins",
    multiple=True,
    type=PATH,
    metavar="LIBRARY",
    help="A plugin provider that pip did not install.",
)
prompt_text = click.option(
    "--prompt-text", metavar="TEXT", help="The prompt, for an onnxruntime-genai model's folder."
)
threads = click.option(
    "--threads",
    type=click.IntRange(0, 4096),
    metavar="N",
    help="Intra-op threads. Default: ORT's choice.",
)
optimization = click.option(
    "--optimization",
    type=click.Choice(["none", "basic", "extended", "all"]),
    default="all",
    metavar="LEVEL",
    help="none, basic, extended or all (the default).",
)
_SHARED = (
    pairs(
        "--provider-option",
        "provider_options",
        "KEY=VALUE",
        "A provider option. Prefix PROVIDER: unless it is for the first.",
    ),
    pairs("--config", "config", "KEY=VALUE", "A session config entry."),
    pairs("--dim", "dims", "NAME=SIZE", "Set a symbolic size.", _sizes),
    pairs("--value", "values", "INPUT=N[,N...]", "Fill an input with these numbers.", _numbers),
    click.option(
        "--inputs",
        type=PATH,
        metavar="PATH",
        help="Real inputs: an .npz file, or a folder of them.",
    ),
    plugin,
    click.option(
        "--custom-ops", multiple=True, type=PATH, metavar="LIBRARY", help="A library of custom ops."
    ),
)


SHARED_NAMES = ("provider_options", "config", "dims", "values", "inputs", "plugins", "custom_ops")
_OF_B = (
    click.option("--b-provider", "b_chosen", multiple=True, metavar="NAME", help="For B alone."),
    pairs("--b-provider-option", "b_provider_options", "KEY=VALUE", "For B alone."),
    click.option("--b-threads", type=click.IntRange(0, 4096), metavar="N", help="For B alone."),
    pairs("--b-config", "b_config", "KEY=VALUE", "For B alone."),
    click.option(
        "--b-python", type=PATH, metavar="PYTHON", help="Run B in this environment's ORT."
    ),
)


def of_b(command: Any) -> Any:
    for option in reversed(_OF_B):
        command = option(command)
    return command


def shared(command: Any) -> Any:
    for option in reversed(_SHARED):
        command = option(command)
    return command


def provider_choices(
    chosen: tuple[str, ...], options: dict[str, str]
) -> list[tuple[str, dict[str, str]]]:
    table: dict[str, dict[str, str]] = {providers.full(name): {} for name in chosen}
    for text, value in options.items():
        name, _, key = text.rpartition(":")
        owner = providers.full(name) if name else next(iter(table), "")
        if owner not in table:
            raise OrtviewError(f"The provider option {text!r} does not match any --provider.")
        table[owner][key] = value
    return list(table.items())


def as_arguments(
    chosen: tuple[str, ...],
    provider_options: dict[str, str],
    b_chosen: tuple[str, ...] = (),
    b_provider_options: dict[str, str] | None = None,
    **others: Any,
) -> dict[str, Any]:
    """Turn the options into Python's arguments. Most already have the same names."""
    choices = dict(provider_choices((*chosen, *b_chosen), provider_options))

    def with_options(names: tuple[str, ...]) -> list[tuple[str, dict[str, str]]]:
        return [(name, choices[name]) for name in map(providers.full, names)]

    if b_chosen or b_provider_options:
        own = provider_choices(b_chosen or chosen, b_provider_options or {})
        others["b_providers"] = [(name, choices[name] | options) for name, options in own]
    return {"providers": with_options(chosen), **others}

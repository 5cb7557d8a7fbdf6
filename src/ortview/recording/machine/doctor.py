"""Which ONNX Runtime is installed, and which of its providers really work."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.metadata import Cause
from ortview.core.ort import providers
from ortview.core.ort.settings import Settings
from ortview.core.worker import Progress
from ortview.reader.model.load import load_graph
from ortview.reader.read import read
from ortview.recording import child
from ortview.recording.inputs.inputs import make_inputs
from ortview.recording.machine import availability
from ortview.recording.machine.probe_models import tiny_model
from ortview.recording.model.session_process import RunFailed, SessionProcess, TimeLimit, Workload
from ortview.render.blocks import (
    Block,
    Heading,
    Phrases,
    Span,
    Text,
    advice,
    figure,
    muted,
    warning,
)

_TIMEOUT_S = 120


@dataclass(frozen=True)
class ProviderHealth:
    provider: str
    listed: bool
    loads: bool
    runs: bool
    problem: str | None = None
    advice: str | None = None
    plugin: str | None = None  # the module or library, unless it is built in


@dataclass(frozen=True)
class Health:
    ort_version: str | None
    packages: dict[str, str]  # those that provide the onnxruntime module, with their versions
    problems: list[str]
    providers: list[ProviderHealth]


def installed_packages() -> dict[str, str]:
    found = {}
    for package in metadata.distributions():
        name = package.metadata["Name"] or ""
        if name.lower().startswith(("onnxruntime", "ort")) and any(
            file.as_posix() == "onnxruntime/__init__.py" for file in package.files or ()
        ):
            found[name] = package.version
    return dict(sorted(found.items()))


def _check(provider: str, build: availability.Build) -> ProviderHealth:
    resolved = availability.resolve(Settings({provider: {}}), build)
    reason = resolved.missing.get(provider)
    if reason and reason.cause == Cause.NOT_IN_BUILD:
        advice = providers.install_advice(provider, is_installed=False)
        return ProviderHealth(provider, False, False, False, "It is not in this build.", advice)
    if reason:
        advice = providers.install_advice(provider, is_installed=True)
        health = ProviderHealth(provider, True, False, False, f"{reason.detail}.", advice)
    else:
        model = tiny_model()
        health = _try(Workload(model, resolved.settings, [make_inputs(load_graph(model)).feeds]))
    if provider in build.available:
        return health
    return replace(health, plugin=build.plugins[provider].module or build.plugins[provider].library)


def _takes_nodes(workload: Workload, preload: bool) -> bool:
    """Run a model once. This raises NotLoaded if its provider does not load."""
    provider = workload.settings.first_provider
    with (
        tempfile.TemporaryDirectory(prefix="ortview-") as folder,
        SessionProcess(workload, TimeLimit(_TIMEOUT_S), Path(folder)) as process,
    ):
        process.add_session(workload, preload)
        process.require_provider(provider)
        process.block()
        used = read([process.end_profiling().path]).nodes["provider"]
    return providers.key(provider) in map(providers.key, used)


def _try(workload: Workload) -> ProviderHealth:
    """Try a provider as a plain script would, so that "it runs" holds for one."""
    provider = workload.settings.first_provider
    advice = providers.install_advice(provider, is_installed=True)
    try:
        took_nodes = _takes_nodes(workload, preload=False)
    except OrtviewError as error:
        with suppress(OrtviewError):
            if providers.about(provider).preloads_libraries and _takes_nodes(workload, True):
                problem = "It loads only once ONNX Runtime has found the libraries from pip."
                advice = "Call `onnxruntime.preload_dlls()` before you create a session."
                return ProviderHealth(provider, True, True, True, problem, advice)
        did_load = isinstance(error, RunFailed)
        return ProviderHealth(provider, True, did_load, False, str(error), advice)
    if not providers.about(provider).runs_locally:
        return ProviderHealth(provider, True, True, False, "It only calls remote models.")
    if not took_nodes:
        problem = "It loads, but left even a tiny model to the CPU."
        return ProviderHealth(provider, True, True, False, problem, advice)
    return ProviderHealth(provider, True, True, True)


def examine(also: list[str], libraries: tuple[str, ...], progress: Progress) -> Health:
    """Check every provider that is built in or has a plugin installed, and those named."""
    child.require_onnxruntime()
    packages, problems = installed_packages(), []
    if len(packages) > 1:
        problems.append(
            f"{units.listing(list(packages), 9)} overwrite each other's files. Run "
            f"`pip uninstall {' '.join(packages)}`, then install just one."
        )
    try:
        build = availability.this_build()
    except OrtviewError as error:
        problems.append(f"{error} Uninstall every onnxruntime package, then install just one.")
        return Health(None, packages, problems, [])
    build.plugins.update(availability.providers_of_libraries(libraries))
    checks = []
    for provider in dict.fromkeys([*build.available, *build.plugins, *also]):
        progress(f"trying {providers.short(provider)}")
        checks.append(_check(provider, build))
    return Health(build.version, packages, problems, checks)


def _state(health: ProviderHealth) -> Span:
    found = "is a plugin" if health.plugin else "is listed"
    if health.runs:
        return Span(f"{found}, loads and runs", "good")
    tone = "warning" if health.advice else "muted"
    if not health.listed:
        return Span("is not listed", tone)
    if health.loads:
        return Span(f"{found} and loads, but runs no node", tone)
    return Span(f"{found} but does not load", tone)


def health(found: Health) -> list[Block]:
    packages = ", ".join(f"{name} {version}" for name, version in found.packages.items())
    blocks: list[Block] = [
        Phrases(
            [
                figure("ONNX Runtime", found.ort_version or "does not import"),
                figure("from", packages or "no package that pip knows"),
            ]
        ),
        *map(warning, found.problems),
    ]
    if found.providers:
        blocks.append(Heading("Providers", "each tried on a tiny model, in its own process"))
    width = max((len(providers.short(one.provider)) for one in found.providers), default=0) + 2
    for one in found.providers:
        blocks.append(
            Text([Span(providers.short(one.provider).ljust(width), "strong"), _state(one)])
        )
        if one.problem:
            blocks.append(muted(one.problem, width))
        if one.advice:
            blocks.append(advice(one.advice, width))
    return blocks

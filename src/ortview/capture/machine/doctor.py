"""Which ONNX Runtime is installed, and which of its providers really work."""

from dataclasses import dataclass, replace
from importlib import metadata

from ortview.capture import child
from ortview.capture.feeds.inputs import make_inputs
from ortview.capture.machine import availability
from ortview.capture.models import in_child
from ortview.capture.models.trial import try_provider
from ortview.capture.workload import RunFailed, Workload
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.facts import Cause
from ortview.core.worker import Progress
from ortview.model.load import load_graph
from ortview.model.tiny import tiny_model
from ortview.ort import providers
from ortview.ort.settings import Settings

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


def _check(provider: str, build: in_child.Build) -> ProviderHealth:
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


def _try(workload: Workload) -> ProviderHealth:
    """First as a plain script would, so that "it runs" holds for one."""
    provider = workload.settings.first_provider
    advice = providers.install_advice(provider, is_installed=True)
    try:
        trial = try_provider(workload, _TIMEOUT_S, preload=False)
        can_preload = trial.load_error and providers.about(provider).preloads_libraries
        if can_preload and try_provider(workload, _TIMEOUT_S).took_nodes:
            problem = "It loads only after ONNX Runtime has found the libraries that pip installed."
            advice = "Call `onnxruntime.preload_dlls()` before you create a session."
            return ProviderHealth(provider, True, True, True, problem, advice)
    except OrtviewError as error:
        did_load = isinstance(error, RunFailed)
        return ProviderHealth(provider, True, did_load, False, str(error), advice)
    if trial.load_error:
        return ProviderHealth(provider, True, False, False, f"{trial.load_error}.", advice)
    if not providers.about(provider).runs_locally:
        return ProviderHealth(provider, True, True, False, "It only calls remote models.")
    if not trial.took_nodes:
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

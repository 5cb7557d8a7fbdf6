"""Which ONNX Runtime is installed, and which of its providers really work."""

from dataclasses import dataclass
from importlib import metadata

from ortview.capture import child, jobs
from ortview.capture.inputs import make_inputs
from ortview.capture.settings import Settings
from ortview.capture.trial import try_provider
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.model.load import load_graph
from ortview.model.tiny import tiny_model
from ortview.ort import providers

_TIMEOUT_S = 120


@dataclass(frozen=True)
class ProviderHealth:
    provider: str
    listed: bool
    loads: bool
    runs: bool
    problem: str | None = None
    advice: str | None = None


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


def _check(provider: str, build: jobs.Build) -> ProviderHealth:
    if provider not in build.available:
        advice = providers.install_advice(provider, is_in_build=False)
        return ProviderHealth(provider, False, False, False, "It is not in this build.", advice)
    model, advice = tiny_model(), providers.install_advice(provider, is_in_build=True)
    feeds = make_inputs(load_graph(model)).feeds
    try:
        trial = try_provider(Settings(model, {provider: {}}), feeds, _TIMEOUT_S)
    except OrtviewError as error:
        did_load = str(error).startswith(jobs.RUN_FAILED)
        return ProviderHealth(provider, True, did_load, False, str(error), advice)
    if trial.load_error:
        return ProviderHealth(provider, True, False, False, f"{trial.load_error}.", advice)
    if not providers.runs_locally(provider):
        return ProviderHealth(provider, True, True, False, "It only calls remote models.")
    if not trial.took_nodes:
        problem = "It loads, but left even a tiny model to the CPU."
        return ProviderHealth(provider, True, True, False, problem, advice)
    return ProviderHealth(provider, True, True, True)


def examine(also: list[str], progress: child.Progress) -> Health:
    """Check every listed provider, and those in `also`."""
    child.require_onnxruntime()
    packages, problems = installed_packages(), []
    if len(packages) > 1:
        problems.append(
            f"{units.listing(list(packages), 9)} overwrite each other's files. Run "
            f"`pip uninstall {' '.join(packages)}`, then install just one."
        )
    try:
        build, _ = child.run(jobs.build, timeout_s=_TIMEOUT_S)
    except OrtviewError as error:
        problems.append(f"{error} Uninstall every onnxruntime package, then install just one.")
        return Health(None, packages, problems, [])
    checks = []
    for provider in dict.fromkeys([*build.available, *also]):
        progress(f"trying {providers.short(provider)}")
        checks.append(_check(provider, build))
    return Health(build.version, packages, problems, checks)

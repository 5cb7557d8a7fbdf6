"""Which of the providers that were asked for can be had here: built in, or through a plugin."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from ortview.capture import child
from ortview.capture.machine import probing
from ortview.capture.machine.probing import Build
from ortview.capture.models.ort_log import scrubbed
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.facts import Cause, Reason
from ortview.core.files import StrPath, user_path
from ortview.ort import providers
from ortview.ort.settings import Binding, Plugin, Settings

Register = Callable[[Plugin], list[str]]


class Resolved(NamedTuple):
    requested: list[str]
    settings: Settings  # with only the providers that can be had, and their plugins
    missing: dict[str, Reason]


def this_build() -> Build:
    return child.ask(probing.build)


def register_in_child(plugin: Plugin) -> list[str]:
    return child.ask(probing.register, plugin)


def library_paths(libraries: Iterable[StrPath] | StrPath | None) -> tuple[str, ...]:
    """ORT would look for a relative path beside its own library."""
    if libraries is None:
        return ()
    listed = (
        [libraries]
        if isinstance(libraries, str) or not isinstance(libraries, Iterable)
        else libraries
    )
    paths = [user_path(library) for library in listed]
    for path in paths:
        if not path.is_file():
            raise OrtviewError(f"Cannot load the library {path}: there is no such file.")
    return tuple(str(path.absolute()) for path in paths)


def providers_of_libraries(
    libraries: tuple[str, ...], register: Register = register_in_child
) -> dict[str, Plugin]:
    found = {}
    for library in libraries:
        plugin = Plugin(library=library)
        try:
            names = register(plugin)
        except OrtviewError as error:
            raise OrtviewError(f"Cannot load the plugin {library}: {error}.") from error
        if not names:
            raise OrtviewError(f"The plugin {library} loads, but finds no device that it serves.")
        found[names[0]] = plugin
    return found


def _why_missing(provider: str, build: Build, register: Register) -> Reason | None:
    name = providers.short(provider)
    if provider not in build.plugins:
        has = units.listing([providers.short(other) for other in build.available], 8)
        detail = f"{name} is not in this build of ONNX Runtime, which has {has}"
        return Reason(Cause.NOT_IN_BUILD, detail)
    try:
        if provider in register(build.plugins[provider]):
            return None
    except OrtviewError as error:
        return Reason(Cause.NOT_LOADED, scrubbed(f"{name}'s plugin failed to load: {error}"))
    return Reason(Cause.NOT_LOADED, f"{name}'s plugin is installed, but finds no device it serves")


def resolve(
    asked: Settings, build: Build | None = None, register: Register = register_in_child
) -> Resolved:
    """Plugins that `asked` already has, from libraries, are used if it names no provider."""
    table = asked.providers or {name: {} for name in asked.plugins}

    plugins = {name: plugin for name, plugin in asked.plugins.items() if name in table}
    missing = {}
    for provider in table:
        if provider == providers.CPU or provider in plugins:
            continue
        build = build or this_build()
        if provider in build.available:
            continue
        if reason := _why_missing(provider, build, register):
            missing[provider] = reason
        else:
            plugins[provider] = build.plugins[provider]

    usable = {name: options for name, options in table.items() if name not in missing}
    for name in list(usable):
        second = providers.about(name).second
        if second and build and providers.full(second) in build.available and not plugins:
            on_cpu = {key: usable.pop(key) for key in [providers.CPU] if key in usable}
            usable = (
                usable | {providers.full(second): usable.get(providers.full(second), {})} | on_cpu
            )
        # A captured graph replays at fixed addresses, and a plain run would return stale outputs.
        capture = providers.about(name).graph_capture
        if any(usable[name].get(key) in ("1", "True", "true") for key in capture):
            asked = replace(asked, binding=Binding.FIXED)
    built_in = [name for name in usable if name != providers.CPU and name not in plugins]
    if plugins and built_in:
        raise OrtviewError(
            f"One session cannot have both a plugin, {providers.short(next(iter(plugins)))}, and "
            f"the built-in {providers.short(built_in[0])}. Leave one out."
        )
    return Resolved(list(table), replace(asked, providers=usable, plugins=plugins), missing)

"""What this machine has: its ONNX Runtime, its providers and its processor."""

import importlib
import pkgutil
import platform
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, user_path
from ortview.core.metadata import Cause, Processor, Reason
from ortview.core.ort import providers, session_code
from ortview.core.ort.settings import Binding, Plugin, Settings
from ortview.recording import child
from ortview.recording.child import plain_message, scrubbed

_PLUGIN_MODULE = re.compile(r"onnxruntime_(ep_\w+|qnn)")
Register = Callable[[Plugin], list[str]]
_LINUX_CPU_INFO = Path("/proc/cpuinfo")
_INT8_FLAGS = {
    "avx512_vnni": "VNNI",
    "avx_vnni": "VNNI",
    "amx_int8": "AMX",
    "asimddp": "dot product",
    "i8mm": "I8MM",
}


class Build(NamedTuple):
    version: str
    available: list[str]  # built in
    plugins: dict[str, Plugin]  # installed, by provider


class Kernel(NamedTuple):
    provider: str
    domain: str
    op: str
    opsets: tuple[int, int]
    dtypes: frozenset[str]


def build() -> Build:
    import onnxruntime

    plugins = {}
    for module in pkgutil.iter_modules():
        if _PLUGIN_MODULE.fullmatch(module.name):
            with suppress(ImportError, AttributeError):  # some other package of such a name
                name = importlib.import_module(module.name).get_ep_name()
                plugins[name] = Plugin(module=module.name)
    return Build(onnxruntime.__version__, onnxruntime.get_available_providers(), plugins)


def register(plugin: Plugin) -> list[str]:
    """Load a plugin, and return the providers for which it found a device."""
    import onnxruntime

    if not hasattr(onnxruntime, "get_ep_devices"):
        raise OrtviewError(f"ONNX Runtime {onnxruntime.__version__} is too old for plugins")
    before = {device.ep_name for device in onnxruntime.get_ep_devices()}
    try:
        exec("\n".join(session_code.registration_lines(plugin)), {"onnxruntime": onnxruntime})
    except Exception as error:  # ORT's own errors share no base class
        raise OrtviewError(plain_message(error)) from error
    found = [device.ep_name for device in onnxruntime.get_ep_devices()]
    return [name for name in dict.fromkeys(found) if name not in before]


def registry() -> list[Kernel]:
    """List ORT's kernels. This can end in a segmentation fault, so it has a process to itself."""
    from onnxruntime.capi import _pybind_state

    return [
        Kernel(
            kernel.provider,
            kernel.domain or "ai.onnx",
            kernel.op_name,
            tuple(kernel.version_range),
            frozenset(
                re.sub(r"tensor\((.*)\)", r"\1", dtype)
                for dtypes in kernel.type_constraints.values()
                for dtype in dtypes
            ),
        )
        for kernel in _pybind_state.get_all_opkernel_def()
    ]


class Resolved(NamedTuple):
    requested: list[str]
    settings: Settings  # with only the providers that can be had, and their plugins
    missing: dict[str, Reason]


def this_build() -> Build:
    return child.ask(build)


def register_in_child(plugin: Plugin) -> list[str]:
    return child.ask(register, plugin)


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


@cache
def this_processor() -> Processor:
    if not _LINUX_CPU_INFO.exists():
        return Processor(platform.machine())
    words = set(_LINUX_CPU_INFO.read_text(errors="replace").split())
    instructions = dict.fromkeys(name for flag, name in _INT8_FLAGS.items() if flag in words)
    return Processor(platform.machine(), list(instructions))

"""Questions about the installed ONNX Runtime. They are asked in a child process."""

import importlib
import pkgutil
import re
from contextlib import suppress
from typing import NamedTuple

from ortview.capture.models.ort_log import plain_message
from ortview.core.errors import OrtviewError
from ortview.ort import session_code
from ortview.ort.settings import Plugin

_PLUGIN_MODULE = re.compile(r"onnxruntime_(ep_\w+|qnn)")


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
    """This can end in a segmentation fault, so it has a process to itself."""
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

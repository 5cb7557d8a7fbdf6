"""Settings as Python. ortview makes its own sessions by running these very lines, so that the code
it prints is the code that it measured.

The lines expect `onnxruntime`, `options`, `model` and, to bind inputs, `feeds`.
"""

import json
from pathlib import PurePath

from ortview.core.ort import providers
from ortview.core.ort.settings import OPTIMISATION_LEVELS, Binding, Plugin, Settings

_RETURN_BINDING = "    return binding  # .get_outputs() on the device, or .copy_outputs_to_cpu()"


def _literal(value: object) -> str:
    """Text, and lists and dicts of it, read the same in JSON as in Python."""
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))})"
    return json.dumps(value, ensure_ascii=False)


def option_lines(settings: Settings) -> list[str]:
    attributes: dict[str, object] = {
        "intra_op_num_threads": settings.threads or None,
        "inter_op_num_threads": settings.inter_op_threads,
        "use_deterministic_compute": settings.is_deterministic,
        "enable_mem_reuse": settings.has_memory_reuse,
        "enable_cpu_mem_arena": settings.has_arena,
        "enable_mem_pattern": settings.has_memory_pattern,
    }
    if settings.optimization:
        level = OPTIMISATION_LEVELS[settings.optimization]
        attributes["graph_optimization_level"] = f"onnxruntime.GraphOptimizationLevel.{level}"
    if settings.is_sequential is not None:
        mode = "ORT_SEQUENTIAL" if settings.is_sequential else "ORT_PARALLEL"
        attributes["execution_mode"] = f"onnxruntime.ExecutionMode.{mode}"
    if settings.optimized_model_path:
        attributes["optimized_model_filepath"] = _literal(settings.optimized_model_path)

    lines = [f"options.{name} = {value}" for name, value in attributes.items() if value is not None]
    for entry in settings.config.items():
        lines.append(f"options.add_session_config_entry{_literal(entry)}")
    for dimension in settings.fixed_dims.items():
        lines.append(f"options.add_free_dimension_override_by_name{_literal(dimension)}")
    for library in settings.custom_ops:
        lines.append(f"options.register_custom_ops_library({_literal(library)})")
    return lines


def registration_lines(plugin: Plugin) -> list[str]:
    """Write the code that registers plugins. A process may register each only once."""
    register = "onnxruntime.register_execution_provider_library"
    if plugin.module:
        module = plugin.module
        return [
            f"import {module}",
            f"{register}({module}.get_ep_name(), {module}.get_library_path())",
        ]
    name = PurePath(plugin.library or "").name.partition(".")[0]
    return [f"{register}{_literal((name, plugin.library))}"]


def device_lines(provider: str, provider_options: dict[str, str]) -> list[str]:
    """Write the code that selects a plugin's devices.

    `providers=[name]` would silently give the CPU.
    """
    own = dict(provider_options)
    # OpenVINO's types look like GPU, GPU.1 or HETERO:GPU,CPU. The last is a provider of its own.
    combination, _, kinds = own.pop("device_type", "").rpartition(":")
    if kinds in ("AUTO", "HETERO", "MULTI"):
        combination, kinds = kinds, ""
    name = f"{provider}.{combination}" if combination else provider
    lines = [
        f"devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == {_literal(name)}]"
    ]
    if kinds:
        lines += [
            "devices = [",
            f"    d for kind in {_literal(kinds.split(','))} for d in devices",
            '    if kind in (d.device.type.name, d.ep_metadata.get("ov_device"))',
            "]",
        ]
    number = own.pop("device_id", "0")
    chosen = "devices" if combination else f"[devices[{int(number) if number.isdigit() else 0}]]"
    return [*lines, f"options.add_provider_for_devices({chosen}, {_literal(own)})"]


def session_lines(settings: Settings, model: str = "model") -> list[str]:
    """Write the code for the providers and the session. `model` is an expression."""
    lines = []
    if settings.plugins:
        for plugin in dict.fromkeys(settings.plugins.values()):
            lines += registration_lines(plugin)
        for provider, own in settings.providers.items():
            if provider != providers.CPU:
                lines += device_lines(provider, own)
        return [*lines, f"session = onnxruntime.InferenceSession({model}, options)"]

    table = settings.providers | {providers.CPU: settings.providers.get(providers.CPU, {})}
    choices = [_literal((name, own) if own else name) for name, own in table.items()]
    return [
        f"providers = [{', '.join(choices)}]",
        f"session = onnxruntime.InferenceSession({model}, options, providers=providers)",
    ]


def device_of(settings: Settings) -> tuple[str, int]:
    """Name the device on which the first provider keeps its tensors."""
    number = settings.providers.get(settings.first_provider, {}).get("device_id", "0")
    return providers.about(settings.first_provider).device, int(number) if number.isdigit() else 0


def _fixed_output_lines(kind: str, device: str) -> list[str]:
    if kind != "webgpu":
        return [
            "        for output in session.get_outputs():",
            f"            binding.bind_output(output.name, {device})",
        ]
    # WebGPU captures a graph only if the outputs exist before the run.
    return [
        "        uncaptured = onnxruntime.RunOptions()",
        '        uncaptured.add_run_config_entry("gpu_graph_id", "-1")',
        "        arrays = session.run(None, feeds, uncaptured)",
        "        for output, array in zip(session.get_outputs(), arrays):",
        f"            tensor = allocate(array.shape, array.dtype.type, {device})",
        "            binding.bind_ortvalue_output(output.name, tensor)",
    ]


def binding_lines(settings: Settings) -> list[str]:
    """Write a function `run(feeds)`, which returns the binding that holds its outputs."""
    kind, number = device_of(settings)
    device = _literal(kind) + (f", {number}" if number else "")
    if settings.binding is Binding.OUTPUTS:
        return [
            "def run(feeds):",
            "    binding = session.io_binding()",
            "    for name, array in feeds.items():",
            "        binding.bind_cpu_input(name, array)  # copies now, so bind for every run",
            "    for output in session.get_outputs():",
            f"        binding.bind_output(output.name, {device})",
            "    session.run_with_iobinding(binding)",
            _RETURN_BINDING,
        ]
    if settings.binding is Binding.FIXED:
        return [
            "binding, on_device = session.io_binding(), {}",
            "def run(feeds):  # every run must have the shapes of the first",
            "    if not on_device:",
            "        allocate = onnxruntime.OrtValue.ortvalue_from_shape_and_type",
            "        for name, array in feeds.items():",
            f"            on_device[name] = allocate(array.shape, array.dtype.type, {device})",
            "            binding.bind_ortvalue_input(name, on_device[name])",
            *_fixed_output_lines(kind, device),
            "    for name, array in feeds.items():",
            "        on_device[name].update_inplace(array)",
            "    session.run_with_iobinding(binding)",
            _RETURN_BINDING,
        ]
    return []


def change_lines(change: Settings) -> list[str]:
    """Write what a user adds to a program that already has its options and its session."""
    lines = option_lines(change)
    if change.plugins or any(change.providers.values()):
        lines += session_lines(change)
    return lines + binding_lines(change)


def creation_lines(settings: Settings, model: str = "model") -> list[str]:
    """Write the code from fresh options to a session."""
    return option_lines(settings) + session_lines(settings, model) + binding_lines(settings)


def needs_preloading(settings: Settings) -> bool:
    return any(providers.about(name).preloads_libraries for name in settings.providers)


def program(settings: Settings, model_path: str) -> str:
    """Write a whole script that ends with a session."""
    lines = ["import onnxruntime", ""]
    if needs_preloading(settings):
        lines += ['if hasattr(onnxruntime, "preload_dlls"):', "    onnxruntime.preload_dlls()"]
    lines.append("options = onnxruntime.SessionOptions()")
    return "\n".join(lines + creation_lines(settings, _literal(model_path)))
